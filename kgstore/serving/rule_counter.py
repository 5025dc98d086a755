"""Counting a rule in the current graph, and describing it for users."""

from functools import cached_property

import numpy as np

from kgstore import records
from kgstore.learning.rules.cypher_printer import CypherFormatter
from kgstore.learning.rules.printer import RuleFormatter
from kgstore.learning.rules.syntax import CountedRule, LogicRule
from kgstore.serving.rule_overrides import find_override_source, read_rule_overrides
from kgstore.serving.titles import TitleCache
from kgstore.serving.typed_facts import TypedFacts
from kgstore.storage.graph.base import Graph


class RuleCounter:
    """Counts rules in one snapshot of the graph. Create and use it while reading the graph."""

    def __init__(self, graph: Graph, *, closed_world: bool = False) -> None:
        self._graph = graph
        self._closed_world = closed_world
        self._facts = TypedFacts.from_graph(graph)
        self._formatter = RuleFormatter(TitleCache(graph))
        self._named_graph = self._facts.to_named_graph()

    def describe_rule(self, rule: LogicRule) -> records.Rule:
        """Count and format `rule`. In an open world, a type rule counts typed subjects only."""
        typed_only = rule.head.type is not None and not self._closed_world
        counted = self._named_graph.count_rule(
            rule, subject_mask=self._named_graph.is_typed if typed_only else None
        )
        return records.Rule(
            relation=rule.head.steps[0].relation if rule.head.steps else None,
            type=rule.head.type,
            rule=self._formatter.format_logic(rule),
            words=self._formatter.format_sentence(rule),
            cypher=self._cypher_formatter.format_query(rule, typed_only=typed_only),
            confidence=counted.confidence,
            support=counted.support,
            tries=counted.tries,
            exact=counted.exact,
            trusted=counted.is_trusted,
            source=find_override_source(self._graph, rule) if self._has_overrides else None,
        )

    @cached_property
    def _has_overrides(self) -> bool:
        return any(read_rule_overrides(self._graph))

    @cached_property
    def _cypher_formatter(self) -> CypherFormatter:
        vocabulary, literals = self._facts.vocabulary, self._facts.literals
        hubs = np.setdiff1d(np.flatnonzero(~self._named_graph.adjacency.is_traversable), literals)
        return CypherFormatter(
            vocabulary.inverse_relations,
            [vocabulary.entities[hub] for hub in hubs],
            bool(len(literals)),
        )


def format_counted_rule(titles: TitleCache, counted: CountedRule) -> str:
    """Format a rule as a sentence, followed by its counts."""
    cases = f"{counted.support:,} of {counted.tries:,} cases"
    return f"{RuleFormatter(titles).format_sentence(counted.rule)} That is so in {cases}."
