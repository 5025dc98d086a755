"""Heuristics for whether a first row that matches no layout is nevertheless a header."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from kgstore.formats.tables.columns import Layout, Row, is_filled, normalize_headers


def _split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ROLE_WORDS = _split_words(
    """subject head headentity subj source src from entity1 node1 relation predicate relationship
    rel pred property type object tail tailentity obj target dst to entity2 node2 confidence weight
    probability score conf prob :startid :endid"""
)
_COLUMN_WORDS = _ROLE_WORDS | _split_words(
    """action alias arg argument association attr attribute caption category child class code col
    column concept connection curie description dest destination display edge effect end english
    ent entity field first id identifier index interaction iri item key kind label left link mid
    name node parent pid prop qid question right role second slot start sub tag term text tgt
    title topic uri url val value var verb wikidata
    sujet prédicat predicat objet entité entite nom titre subjekt prädikat praedikat objekt
    beziehung quelle ziel entität typ titel sujeto predicado objeto relación relacion entidad tipo
    nombre título origen destino sujeito relação soggetto predicato oggetto relazione onderwerp
    relatie субъект отношение предикат объект 头实体 关系 尾实体 实体 主语 谓语 宾语 主体 客体 属性
    属性值 名称 类型 主語 述語 目的語 関係 起点 终点 주어 관계 술어 목적어 주체 객체
    podmiot relacja orzeczenie obiekt dopełnienie predikat subjek objek predicaat voorwerp objekti
    subjekti predikaatti özne yüklem ilişki nesne связь субʼєкт відношення обʼєкт υποκείμενο σχέση
    αντικείμενο الموضوع العلاقة الكائن נושא יחס מושא विषय संबंध वस्तु lhs rhs op operator mode"""
)
"""Words that describe a column of any table."""
_DOMAIN_WORDS = _split_words(
    """actor author book chemical city company compound condition country customer disease drug
    employee employer film gene location movie organisation organization paper patient person place
    product protein species symptom town user album animal artist brand club course department
    director institution item language medication pathway phenotype player publication river school
    skill song student supplier teacher team university venue cause outcome medicine illness
    indication regulator regulated"""
)
"""Words that name a column in a header, but are also common as entities and types."""
_COMMON_RELATIONS = _split_words(
    "type kind class category label name title alias description parent child role"
)
"""Column words that are also common as relations."""
_EXPRESSION = re.compile(r"[?$][A-Za-z_]\w*|[a-z]\w?\.[a-z_]+|(?:type|id)\(\w+\)|_c\d")
"""A column that SPARQL, Cypher or Spark has named."""
_ANNOTATION = re.compile(r" ?[(\[][^()\[\]]*[)\]]$")
_PAIR_SUFFIX = re.compile(r"(?:[12]|[ _][abAB])$")
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_COLUMN_LABEL = re.compile(r"[^\W\d][^\W\d]*(?:[ .-][^\W\d]+){0,3}[ _]?\d?|[0-3]")
_MIN_ROWS_FOR_CONTRAST = 3


class HeaderGuess(Enum):
    """What a row appears to be."""

    DATA = auto()
    AMBIGUOUS = auto()
    HEADER = auto()


class _Column(NamedTuple):
    """A cell of the row in question, compared with the cells below it."""

    name: str
    values: list[str]
    is_generic_word: bool
    """Whether `name` consists of words that describe a column of any table."""
    is_known_word: bool
    """Whether `name` consists of such words and of domain words."""
    has_distinct_shape: bool
    """Whether `name` looks like a label, and unlike `values`."""

    @property
    def has_header_signal(self) -> bool:
        return self.is_known_word or self.has_distinct_shape


def guess_header(
    row: Row, later_rows: Sequence[Row], layout: Layout, *, use_shapes: bool
) -> HeaderGuess:
    """Classify `row` by its vocabulary and, with `use_shapes`, by how it differs from the rest."""
    cells = [str(cell).strip() for cell in row]
    keys = normalize_headers(cells)
    fallback = HeaderGuess.DATA
    if use_shapes and layout.has_triples and _has_role_words(keys):
        fallback = HeaderGuess.AMBIGUOUS
    indices = [index for index, cell in enumerate(cells) if cell][: 3 if layout.has_triples else 2]
    columns = [_analyze_column(cells[index], index, later_rows) for index in indices]
    has_identical_keys = len({keys[index] for index in indices}) == 1
    if has_identical_keys or any(_is_repeated(column.name, column.values) for column in columns):
        return fallback
    first, second, *_ = columns
    if all(column.is_known_word for column in columns) and second.is_generic_word and first.values:
        # `city, type, place` may be a fact of an ontology.
        may_be_fact = (
            layout.has_triples
            and keys[1] in _COMMON_RELATIONS
            and not all(column.is_generic_word for column in columns)
        )
        if not may_be_fact or all(column.has_distinct_shape for column in columns):
            return HeaderGuess.HEADER
        return HeaderGuess.AMBIGUOUS if use_shapes else HeaderGuess.DATA
    if not use_shapes or not first.values:
        return fallback
    if not layout.has_triples:
        is_ambiguous = _is_possible_pair_header(first, second)
    elif _is_linked_to_later_rows(columns):
        is_ambiguous = False
    else:
        is_ambiguous = _is_possible_triple_header(columns) or _is_number_label(cells, later_rows)
    return HeaderGuess.AMBIGUOUS if is_ambiguous else fallback


def _has_role_words(keys: Sequence[str]) -> bool:
    return len({*keys} & _ROLE_WORDS) > 1 or keys[1] in ("relation", "predicate")


def _analyze_column(name: str, index: int, later_rows: Sequence[Row]) -> _Column:
    cells = (row[index] for row in later_rows if index < len(row))
    values = [str(cell).strip() for cell in cells if is_filled(cell)]
    return _Column(
        name,
        values,
        is_generic_word=_is_in_vocabulary(name, _COLUMN_WORDS),
        is_known_word=_is_in_vocabulary(name, _COLUMN_WORDS | _DOMAIN_WORDS),
        has_distinct_shape=_has_distinct_shape(name, values),
    )


def _is_linked_to_later_rows(columns: Sequence[_Column]) -> bool:
    """Return whether the row's subject is another row's object, or the reverse."""
    subject, _, object_ = columns
    return (subject.name in object_.values and not subject.is_known_word) or (
        object_.name in subject.values and not object_.is_known_word
    )


def _is_possible_pair_header(first: _Column, second: _Column) -> bool:
    has_enough_rows = len(second.values) >= _MIN_ROWS_FOR_CONTRAST
    has_known_word = first.is_known_word or second.is_known_word
    has_signals = first.has_distinct_shape and second.has_header_signal
    return has_signals and (has_known_word or has_enough_rows)


def _is_possible_triple_header(columns: Sequence[_Column]) -> bool:
    """Return whether any heuristic suggests that the three cells label their columns."""
    subject, relation, object_ = columns
    names = [column.name for column in columns]
    signal_count = sum(column.has_header_signal for column in columns)
    has_enough_rows = len(relation.values) >= _MIN_ROWS_FOR_CONTRAST
    has_known_word = any(column.is_known_word for column in columns)
    are_labels = all(map(_COLUMN_LABEL.fullmatch, names))
    has_repeated_relations = 2 * len({*relation.values}) <= len(relation.values)

    if signal_count == 3 and (has_known_word or has_enough_rows):
        return True
    if signal_count == 2 and has_enough_rows and has_repeated_relations and are_labels:
        return True
    if names == ["0", "1", "2"] and all(column.has_distinct_shape for column in columns):
        return True  # pandas' default header
    if relation.has_distinct_shape and are_labels and all(map(str.istitle, names)):
        return True
    if has_enough_rows and subject.has_distinct_shape and object_.has_distinct_shape:
        return True
    expression_count = sum(_EXPRESSION.fullmatch(name) is not None for name in names)
    if expression_count > 1 and not any(map(_EXPRESSION.fullmatch, subject.values)):
        return True
    return _is_column_pair(subject.name, object_.name) and not any(
        map(_PAIR_SUFFIX.search, subject.values + object_.values)
    )


def _is_column_pair(first: str, second: str) -> bool:
    """Return whether two names form a pair such as `protein1`, `protein2` or `ent_a`, `ent_b`."""
    is_ordered = (first[-1] + second[-1]).lower() in ("12", "ab")
    has_stem = first[:-1] == second[:-1] and bool(_COLUMN_LABEL.fullmatch(first[:-1]))
    return is_ordered and has_stem and bool(_PAIR_SUFFIX.search(first))


def _is_number_label(cells: Sequence[str], later_rows: Sequence[Row]) -> bool:
    """Return whether the fourth cell is a word above a column of numbers."""
    values = [str(row[3]).strip() for row in (cells, *later_rows) if len(row) > 3]
    return (
        len(cells) > 3
        and len(values) > 1
        and values[0].isalpha()
        and all(value[:1].isdigit() for value in values[1:])
    )


def is_numbered_entity(row: Row, later_rows: Sequence[Row]) -> bool:
    """Return whether `row` starts with a name such as `node1`, and a later row with `node2`."""
    name = str(row[0]).strip()
    return name[-1:].isdigit() and _is_repeated(name, [str(cells[0]) for cells in later_rows])


def _is_in_vocabulary(name: str, vocabulary: frozenset[str]) -> bool:
    """Return whether `name` is made of `vocabulary`, like `drug_name`, `Entity 1` or `node_a`."""
    name = _ANNOTATION.sub("", name)
    words = [word.lower() for word in _WORD.findall(name)]
    return name.lower() in vocabulary or (
        bool(_COLUMN_LABEL.fullmatch(name) and words)
        and words[0] in vocabulary
        and all(word in vocabulary or len(word) == 1 for word in words)
    )


def _is_repeated(name: str, column: Sequence[str]) -> bool:
    """Return whether `column` has `name` again, ignoring numbers, as with `gene1` and `gene2`."""
    return re.sub(r"\d+", "0", name) in {re.sub(r"\d+", "0", cell) for cell in column}


def _has_distinct_shape(name: str, column: Sequence[str]) -> bool:
    """Return whether `name` could be a label, and differs in a trait from all of `column`."""
    traits = zip(_describe_shape(name), *map(_describe_shape, column), strict=True)
    return bool(column and _COLUMN_LABEL.fullmatch(name)) and any(
        first not in others for first, *others in traits
    )


def _describe_shape(cell: str) -> tuple[bool, ...]:
    """Return the traits of `cell`: its capitalization, digits, script and IRI punctuation."""
    has_digit = any(map(str.isdigit, cell))
    has_ascii = any(character.isascii() and character.isalnum() for character in cell)
    return cell[:1].isupper(), cell.isupper(), has_digit, has_ascii, ":" in cell or "/" in cell
