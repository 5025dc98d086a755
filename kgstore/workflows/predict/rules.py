"""The `rules` command. Every rule that it returns is counted in the current graph."""

from collections.abc import Iterable
from operator import itemgetter
from typing import TYPE_CHECKING

from kgstore import records
from kgstore.errors import InputError, UnknownNameError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.learning.rules.parser import parse_rule
from kgstore.learning.rules.printer import RuleFormatter
from kgstore.learning.rules.syntax import LogicRule
from kgstore.materialization.changes import acquire_write_lock, replace_sources
from kgstore.materialization.pending_sources import PendingSource
from kgstore.materialization.source_names import choose_unused_name
from kgstore.parameters import format_parameter
from kgstore.readers.names import resolve_user_name
from kgstore.serving.rule_counter import RuleCounter
from kgstore.serving.rule_overrides import find_override_source, read_rule_overrides, rename_rule
from kgstore.serving.titles import TitleCache
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import SourceKind
from kgstore.validation import validate_top

if TYPE_CHECKING:
    from kgstore.serving.active_model import ActiveModel
    from kgstore.serving.model_cache import ModelCache

_EXTRA_RULE_COUNT = 5  # Recounting can reorder rules, so more than `top` are recounted.


def override_rule(cache: ModelCache, add: str | None, ban: str | None) -> list[records.Rule]:
    """Store one added or banned rule, and return it with its counts."""
    if add is not None and ban is not None:
        raise InputError(
            f"give {format_parameter('add', add)} or {format_parameter('ban', ban)}, not both"
        )
    rule = _store_override(cache.graph, str(ban if add is None else add), banned=add is None)
    with cache.graph.reading():
        return [_get_rule_counter(cache).describe_rule(rule)]


def list_rules(
    cache: ModelCache, name: str | None, *, of_type: bool, top: int, constants: bool
) -> list[records.Rule]:
    """List the added rules and the `top` learned ones, for all heads or for the head `name`."""
    graph, top = cache.graph, validate_top(top)
    with graph.reading():
        overrides = read_rule_overrides(graph)
        relation, type_ = (
            (None, None) if name is None else _resolve_relation_or_type(graph, name, of_type)
        )

        def is_selected(rule: LogicRule) -> bool:
            head_relation = rule.head.steps[0].relation if rule.head.steps else None
            if name is None:
                return overrides.is_allowed(rule) and not (of_type and head_relation)
            return overrides.is_allowed(rule) and (head_relation, rule.head.type) == (
                relation,
                type_,
            )

        added, candidates = list(filter(is_selected, overrides.added)), []
        max_rules = top + _EXTRA_RULE_COUNT + len(overrides.banned)
        if not added or cache.has_model():
            model = cache.get_active_model()
            is_unseen_relation = relation not in (None, *model.vocabulary.relations)
            if not (of_type or type_ or (added and is_unseen_relation)):
                candidates += _list_relation_rules(model, relation, max_rules, constants)
            classifier = None if relation else cache.get_classifier()
            if classifier and type_ in (None, *classifier.types):
                head_index = None if type_ is None else classifier.types.index(type_)
                type_rules = classifier.list_top_rules(head_index, max_rules, constants)
                type_rules.sort(key=lambda rule: -rule.confidence)
                # Type rules are numerous and confident, and would displace the others.
                type_rule_limit = max(top // 2, top - len(candidates)) if candidates else None
                candidates += [
                    (rule.confidence, rule.rule) for rule in type_rules[:type_rule_limit]
                ]
        candidates.sort(key=itemgetter(0), reverse=True)
        learned = [
            rule
            for _, rule in candidates
            if is_selected(rule) and not any(map(rule.is_equivalent, added))
        ]
        counter = _get_rule_counter(cache)
        described = _sort_by_confidence(
            map(counter.describe_rule, learned[: top + _EXTRA_RULE_COUNT])
        )
        supported = [rule for rule in described if rule.support]
        return _sort_by_confidence([*map(counter.describe_rule, added), *supported[:top]])


def _list_relation_rules(
    model: ActiveModel, relation: str | None, max_rules: int, constants: bool
) -> list[tuple[float, LogicRule]]:
    """List the model's best rules for relations, each with its confidence at training time."""
    vocabulary = model.vocabulary
    head_index = None if relation is None else model.resolve_index("relation", relation)
    top_rules = model.predictor.featurizer.rule_book.list_top_rules(
        head_index, max_rules, with_constants=constants
    )
    conjunctive_rules = [
        (rule.confidence, rule.rule) for rule in model.model.trained.base.conjunctive_rules
    ]
    return [
        (rule.confidence, rule.to_rule(vocabulary.entities, vocabulary.relations))
        for rule in top_rules
    ] + conjunctive_rules


def _get_rule_counter(cache: ModelCache) -> RuleCounter:
    return cache.get_active_model().rule_counter if cache.has_model() else RuleCounter(cache.graph)


def _sort_by_confidence(rules: Iterable[records.Rule]) -> list[records.Rule]:
    return sorted(rules, key=lambda rule: -rule.confidence)


def _resolve_relation_or_type(
    graph: Graph, name: str, of_type: bool
) -> tuple[str | None, str | None]:
    """Return `(relation, None)` or `(None, type)`. A relation takes precedence unless `of_type`."""
    if of_type:
        return None, resolve_user_name(graph, "type", name)
    try:
        return resolve_user_name(graph, "relation", name), None
    except UnknownNameError as relation_error:
        try:
            return None, resolve_user_name(graph, "type", name)
        except UnknownNameError:
            raise relation_error from None


def _store_override(graph: Graph, text: str, *, banned: bool) -> LogicRule:
    """Store a rule as a source, replacing any earlier override of an equivalent rule."""
    parsed_rule = parse_rule(text)
    with acquire_write_lock(graph):
        rule = rename_rule(parsed_rule, lambda kind, name: resolve_user_name(graph, kind, name))
        name = find_override_source(graph, rule) or choose_unused_name(
            graph, RuleFormatter(TitleCache(graph)).format_logic(rule)
        )
        evidence = SourceEvidence()
        evidence.set_declaration({"banned" if banned else "added": rule}, [])
        replace_sources(graph, [PendingSource(SourceKind.RULE, None, evidence, name)])
    return rule
