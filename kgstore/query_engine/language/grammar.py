"""The grammar of the subset of Cypher that `ask` accepts, for Lark's LALR parser.

A rule, or its alias after `->`, is handled by the method of the same name in `transformer.py`.
One that has no method becomes an `Expression` whose operator is that name.
"""

_KEYWORDS = """ALL AND AS ASC ASCENDING BY CASE CONTAINS CYPHER DESC DESCENDING DISTINCT ELSE END
    ENDS FALSE IN IS LIMIT MATCH NOT NULL OFFSET OR ORDER RETURN SKIP STARTS THEN TRUE UNION WHEN
    WHERE WITH XOR"""

GRAMMAR = r"""
query: (_CYPHER _VERSION?)? branch (_UNION _ALL? branch)* ";"?
branch: match_clauses return_clause | match_clauses | return_clause
match_clauses: (_MATCH match_clause)+
match_clause: path_pattern ("," path_pattern)* [_WHERE expression]
return_clause: _RETURN _DISTINCT? columns [_ORDER _BY sort_keys] [(_SKIP | _OFFSET) sum] [_LIMIT sum]
columns: column ("," column)*
column: column_expression [_AS name]
column_expression: expression | "*" -> wildcard
sort_keys: sort_key ("," sort_key)*
sort_key: expression (_ASC | _ASCENDING)?
    | expression (_DESC | _DESCENDING) -> descending_sort_key

path_pattern: [name COMPARATOR] chain
chain: node_pattern (edge_pattern node_pattern)*
?node_pattern: "(" node_body ")" | node_before_edge
?node_before_edge: _NODE_BEFORE_EDGE node_body ")"
node_body: [name] [":" labels] [properties] [_WHERE expression]
edge_pattern: [LEFT_ARROW] "-" ["[" edge_body "]"] "-" [RIGHT_ARROW] [hop_quantifier]
hop_quantifier: "{" [INTEGER] [COMMA [INTEGER]] "}"
edge_body: [name] [":" labels] [hop_range] [properties] [_WHERE expression]
labels: name (("|" ":"? | ":") name)*
hop_range: "*" [INTEGER] [RANGE [INTEGER]]
properties: "{" (map_entry ("," map_entry)*)? "}"
map_entry: name ":" expression

?expression: exclusive_or | expression _OR exclusive_or -> or
?exclusive_or: conjunction | exclusive_or _XOR conjunction -> xor
?conjunction: negation | conjunction _AND negation -> and
?negation: comparison | _NOT negation -> not
?comparison: predicate | predicate (COMPARATOR predicate)+
?predicate: sum
    | predicate _IN sum -> in
    | predicate _STARTS _WITH sum -> starts_with
    | predicate _ENDS _WITH sum -> ends_with
    | predicate _CONTAINS sum -> contains
    | predicate _REGEX_MATCH sum -> regex_match
    | predicate _IS _NULL -> is_null
    | predicate _IS _NOT _NULL -> is_not_null
?sum: product | sum "+" product -> add | sum "-" product -> subtract
?product: power
    | product "*" power -> multiply | product "/" power -> divide | product "%" power -> modulo
?power: unary | power "^" unary -> exponentiate
?unary: postfix | "-" unary -> negate | "+" unary
?postfix: atom | postfix "." name -> property_lookup | postfix "[" expression "]" -> index
    | postfix "[" [expression] RANGE [expression] "]" -> list_slice
?atom: NUMBER -> number | STRING -> string | _TRUE -> true | _FALSE -> false | _NULL -> null
    | PARAMETER -> parameter
    | name -> variable
    | name ":" name -> label_predicate
    | "(" expression ")"
    | properties -> map_literal
    | name "{" "." name ("," "." name)* "}" -> map_projection
    | "[" (expression ("," expression)*)? "]" -> list
    | "[" loop_header [_WHERE expression] ["|" expression] "]" -> comprehension
    | QUANTIFIER "(" name _IN sum _WHERE expression ")" -> quantified_predicate
    | name "(" "*" ")" -> wildcard_call
    | name "(" (expression ("," expression)*)? ")" -> call
    | name "(" _DISTINCT expression ")" -> distinct_call
    | _CASE [expression] (_WHEN expression _THEN expression)+ [_ELSE expression] _END -> case
    | _EXISTS "{" _MATCH? match_clause (_MATCH match_clause)* (_RETURN unused)? "}" -> exists
    | node_before_edge (edge_pattern node_pattern)+ -> pattern_predicate
unused: "*" | _TRUE | NUMBER | name ("." name)?
loop_header: LOOP_VARIABLE _IN sum
name: IDENTIFIER | QUOTED_IDENTIFIER

LEFT_ARROW.2: /<(?=\s*-)/
_VERSION: /2?5\b/
RIGHT_ARROW: ">"
RANGE.2: ".."
COMMA: ","
_REGEX_MATCH.2: "=~"
COMPARATOR: /<>|!=|<=|>=|<|>|=/
INTEGER: /\d{1,9}/
NUMBER: /(\d+\.\d+|\.\d+|\d+)([eE][-+]?\d+)?/
STRING: /'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"/s
IDENTIFIER: /[^\W\d]\w*/
QUOTED_IDENTIFIER: /(?:`[^`]*`)+/
PARAMETER: /\$(?:\w+|(?:`[^`]*`)+)/
// These four use regex lookahead, where one token of lookahead cannot select a rule.
QUANTIFIER.3: /(?:all|any|none|single)(?=\s*\()/i
_EXISTS.3: /exists(?=\s*\{)/i
LOOP_VARIABLE.2: /[^\W\d]\w*(?=\s+in\b)/i
_NODE_BEFORE_EDGE.2: /\((?=(?:[^()'"]|\([^()]*\)|'(\\.|[^'\\])*'|"(\\.|[^"\\])*")*\)\s*<?\s*-\s*[-\[])/
%ignore /\s+|\/\/[^\r\n]*|\/\*.*?\*\//s
""" + "".join(f"_{keyword}.2: /{keyword}\\b/i\n" for keyword in _KEYWORDS.split())  # noqa: E501
