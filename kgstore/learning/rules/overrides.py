"""Merging searched rules, and a user's added and banned rules, with the mined ones."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, find_sorted_indices, invert_relations
from kgstore.learning.rules.constants import ConstantRules
from kgstore.learning.rules.matching import NamedGraph
from kgstore.learning.rules.path_mining import count_path_rules
from kgstore.learning.rules.paths import PathRules
from kgstore.learning.rules.syntax import CountedRule, LogicRule

type _EncodedRule = tuple[int, ...]
"""A path rule's head relation, followed by its body padded with -1."""


class RuleOverrides(NamedTuple):
    """The rules that a user has added or banned. Models store it as a JSON array."""

    added: Sequence[LogicRule] = ()
    banned: Sequence[LogicRule] = ()

    def is_allowed(self, rule: LogicRule) -> bool:
        """Return false if `rule` is a banned rule, or one with more conditions, and not added."""
        is_banned = any(
            banned.head == rule.head and set(banned.body) <= set(rule.body)
            for banned in self.banned
        )
        return not is_banned or any(map(rule.is_equivalent, self.added))


def merge_path_rules(
    graph: NamedGraph,
    mined_rules: PathRules,
    extra_rules: Sequence[LogicRule],
    overrides: RuleOverrides,
    pool: Executor,
) -> PathRules:
    """Add `extra_rules` to `mined_rules`, with their counts in `graph`, and remove banned rules.

    A conjunctive rule contributes its first path, so that its pairs enter the candidate set.
    """
    path_rules = {LogicRule(rule.head, rule.body[:1]) for rule in extra_rules if rule.head.joins}
    mined_width = mined_rules.body.shape[1]
    lengths = [len(rule.body[0].steps) for rule in (*path_rules, *overrides.banned)]
    width = max([mined_width, *lengths])
    padded_bodies = np.pad(mined_rules.body, ((0, 0), (0, width - mined_width)), constant_values=-1)
    merged = mined_rules._replace(body=padded_bodies)

    new_rules = sorted(
        rule
        for rule in _encode_path_rules(graph, path_rules, width)
        if not _match_rule(merged, rule).any()
    )
    if new_rules:
        rows = np.array(new_rules)
        counted = count_path_rules(graph.adjacency, rows[:, 0], rows[:, 1:], pool)
        merged = PathRules._make(map(np.concatenate, zip(merged, counted, strict=True)))
    for banned_rule in _encode_path_rules(graph, overrides.banned, width):
        merged = merged.select_rows(~_match_rule(merged, banned_rule))
    return merged


def count_conjunctive_rules(
    graph: NamedGraph, rules: Sequence[LogicRule], overrides: RuleOverrides
) -> list[CountedRule]:
    """Count the distinct, allowed `rules` that have two head variables and several conditions."""
    conjunctive_rules = dict.fromkeys(
        rule for rule in rules if rule.head.joins and not rule.is_path
    )
    return [graph.count_rule(rule) for rule in conjunctive_rules if overrides.is_allowed(rule)]


def disable_banned_constant_rules(
    graph: NamedGraph, constant_rules: ConstantRules, overrides: RuleOverrides
) -> ConstantRules:
    """Return a copy of `constant_rules` in which the banned rules have no hits."""
    directed_count = graph.adjacency.directed_count
    hits = constant_rules.hits.copy()
    for rule in overrides.banned:
        conditions = (rule.head, *rule.body)
        relations = graph.encode_steps([step for path in conditions for step in path.steps])
        constants = [graph.entity_index.get(path.entity or "", -1) for path in conditions]
        if relations is None or not len(relations) == len(constants) == 2 or min(constants) < 0:
            continue  # It is not of the form r(X, c) <- s(X, d).
        keys = np.array(constants) * directed_count + invert_relations(relations, directed_count)
        head, body = find_sorted_indices(constant_rules.query_key, keys)
        head_rules = slice(constant_rules.rule_offsets[head], constant_rules.rule_offsets[head + 1])
        hits[head_rules][constant_rules.body[head_rules] == body] = 0
    return constant_rules._replace(hits=hits)


def _encode_path_rules(
    graph: NamedGraph, rules: Iterable[LogicRule], width: int
) -> list[_EncodedRule]:
    """Encode the path rules whose relations `graph` has, with bodies of `width` steps."""
    encoded_rules = []
    for rule in rules:
        if not rule.is_path:
            continue
        relations = graph.encode_steps(rule.head.steps + rule.body[0].steps)
        if relations is not None:
            padding = [-1] * (width + 1 - len(relations))
            encoded_rules.append((*relations.tolist(), *padding))
    return encoded_rules


def _match_rule(rules: PathRules, encoded_rule: _EncodedRule) -> Bools:
    head, *body = encoded_rule
    return np.asarray((rules.head == head) & (rules.body == body).all(axis=1))
