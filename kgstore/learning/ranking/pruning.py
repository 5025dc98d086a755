"""Restricting a trained model to a subset of its training facts, without training."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from kgstore.arrays import Bools, Ints
from kgstore.kernels import open_thread_pool
from kgstore.learning.ranking.base_model import build_base_model
from kgstore.learning.ranking.predictor import TrainedModel
from kgstore.learning.rules.matching import NamedGraph
from kgstore.learning.rules.overrides import RuleOverrides, disable_banned_constant_rules
from kgstore.learning.rules.path_mining import count_path_rules
from kgstore.learning.rules.paths import PathRules
from kgstore.learning.rules.syntax import LogicRule

_RECOUNT_BUDGET, _COST_PER_RULE = 2e7, 2e4  # in entities and pairs visited


def prune_model(
    model: TrainedModel,
    graph: NamedGraph,
    entity_rows: Ints,
    relation_rows: Ints,
    deleted_counts: Ints,
    overrides: RuleOverrides,
    withdrawn_rules: Sequence[LogicRule],
) -> TrainedModel:
    """Drop the parameters of deleted names, and recount the rules on the remaining facts.

    Args:
        model: The model to prune.
        graph: The remaining training facts.
        entity_rows: For each entity of `graph`, its index in `model`.
        relation_rows: For each relation of `graph`, its index in `model`.
        deleted_counts: For each relation of `graph`, the number of training facts that it lost.
        overrides: The rules that the user added or banned before training, and still does.
        withdrawn_rules: The rules that the user added before training, and has since deleted.
    """
    base, networks = model.base, model.ranker.networks
    table = base.table
    paths = _reindex_paths(base.path_rules, relation_rows, len(table.relations))
    paths = _drop_withdrawn_paths(paths, graph, withdrawn_rules)
    table = replace(
        table,
        entities=table.entities[entity_rows],
        relations=table.relations[relation_rows],
        reciprocals=None if table.reciprocals is None else table.reciprocals[relation_rows],
    )
    with open_thread_pool() as pool:
        paths = _recount_paths(paths, graph, deleted_counts, pool)
        pruned = build_base_model(table, paths, graph.adjacency, pool)
    conjunctive_rules = (
        graph.count_rule(rule)
        for rule, *_ in base.conjunctive_rules
        if graph.contains_names(rule) and not any(map(rule.is_equivalent, withdrawn_rules))
    )
    pruned = pruned._replace(
        constant_rules=disable_banned_constant_rules(graph, pruned.constant_rules, overrides),
        conjunctive_rules=[counted for counted in conjunctive_rules if counted.support],
    )
    networks = networks._replace(
        relation_bias=networks.relation_bias[:, relation_rows],
        relation_skip_weights=networks.relation_skip_weights[:, relation_rows],
    )
    return TrainedModel(pruned, model.ranker._replace(networks=networks), model.curve)


def _select_paths(paths: PathRules, rows: Bools | Ints) -> PathRules:
    return PathRules._make(array[rows] for array in paths)


def _reindex_paths(paths: PathRules, relation_rows: Ints, relation_count: int) -> PathRules:
    """Renumber the relations, and drop each rule that uses one not in `relation_rows`."""
    deleted = -2
    # The last element maps the bodies' padding, -1, to itself.
    new_indices = np.array([deleted] * 2 * relation_count + [-1], np.int32)
    directed_rows = np.append(relation_rows, relation_rows + relation_count)
    new_indices[directed_rows] = np.arange(len(directed_rows))
    paths = paths._replace(head=new_indices[paths.head], body=new_indices[paths.body])
    return _select_paths(paths, (paths.head != deleted) & (paths.body != deleted).all(axis=1))


def _drop_withdrawn_paths(
    paths: PathRules, graph: NamedGraph, rules: Sequence[LogicRule]
) -> PathRules:
    """Drop the first path of each rule, unless it is short and frequent enough to be mined."""
    is_withdrawn = np.zeros(len(paths.head), bool)
    lengths = (paths.body >= 0).sum(axis=1)
    for rule in rules:
        steps = graph.encode_steps(rule.head.steps + rule.body[0].steps)
        if rule.head.joins and steps is not None and len(steps) <= 1 + paths.body.shape[1]:
            has_prefix = (paths.body[:, : len(steps) - 1] == steps[1:]).all(axis=1)
            is_withdrawn |= (paths.head == steps[0]) & has_prefix & (lengths == len(steps) - 1)
    mined_depth = lengths[~is_withdrawn].max(initial=0)
    is_minable = (lengths <= mined_depth) & (paths.hits.sum(axis=1) > 1)
    return _select_paths(paths, ~is_withdrawn | is_minable)


def _recount_paths(
    paths: PathRules, graph: NamedGraph, deleted_counts: Ints, pool: Executor
) -> PathRules:
    """Recount the rules that depend most on deleted facts, and drop those with no support."""
    counts_by_step = np.append(np.tile(deleted_counts, 2), 0)
    rule_counts = counts_by_step[paths.head] + counts_by_step[paths.body].sum(axis=1)
    priority = paths.confidence * (rule_counts / paths.hits.sum(axis=1).clip(1)).clip(max=1)
    rows = np.argsort(-priority, kind="stable")[: np.count_nonzero(priority)]
    costs = _COST_PER_RULE + len(graph.entities) + paths.tries[rows].sum(axis=1)
    rows = rows[np.cumsum(costs) <= _RECOUNT_BUDGET]
    if not len(rows):
        return paths
    recounted = count_path_rules(graph.adjacency, paths.head[rows], paths.body[rows], pool)
    for array, values in zip(paths, recounted, strict=True):
        array[rows] = values
    return _select_paths(paths, paths.hits.sum(axis=1) > 0)
