"""Reading the rules that a user has added or banned, each of which is a source."""

from collections.abc import Callable
from typing import NamedTuple

import orjson

from kgstore.learning.rules.overrides import RuleOverrides
from kgstore.learning.rules.syntax import Condition, LogicRule
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.resolution.names import NameKind
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import SourceKind, list_current_declarations


class _StoredOverride(NamedTuple):
    source: str
    rule: LogicRule
    is_banned: bool


def read_rule_overrides(graph: Graph) -> RuleOverrides:
    """Return the added and the banned rules, with canonical names, in order of source name."""
    overrides = _list_stored_overrides(graph)
    return RuleOverrides(
        added=[override.rule for override in overrides if not override.is_banned],
        banned=[override.rule for override in overrides if override.is_banned],
    )


def find_override_source(graph: Graph, rule: LogicRule) -> str | None:
    """Return the name of the source that adds or bans `rule`, if there is one."""
    for override in _list_stored_overrides(graph):
        if override.rule.is_equivalent(rule):
            return override.source
    return None


def rename_rule(rule: LogicRule, rename: Callable[[NameKind, str], str]) -> LogicRule:
    """Apply `rename` to every relation, entity and type in `rule`."""

    def rename_condition(condition: Condition) -> Condition:
        return condition._replace(
            steps=tuple(
                step._replace(relation=rename("relation", step.relation))
                for step in condition.steps
            ),
            entity=condition.entity and rename("entity", condition.entity),
            type=condition.type and rename("type", condition.type),
        )

    return LogicRule(rename_condition(rule.head), tuple(map(rename_condition, rule.body)))


def _list_stored_overrides(graph: Graph) -> list[_StoredOverride]:
    declarations = list_current_declarations(graph, SourceKind.RULE)
    rename = EvidenceReader(graph).after.aliases.get_canonical_name
    by_source = {}
    for declaration in sorted(declarations, key=lambda declaration: declaration.name):
        for action, stored_rule in orjson.loads(declaration.content).items():
            rule = rename_rule(LogicRule.from_json(stored_rule), rename)
            by_source[declaration.name] = _StoredOverride(
                declaration.name, rule, action == "banned"
            )
    return list(by_source.values())
