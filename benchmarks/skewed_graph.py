"""Generated graphs of any size, with skewed degrees, one hub, and structure to learn."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

HUB = "e0"
_FACTS_PER_ENTITY, _RELATION_COUNT, _RELATIONS_PER_CLASS = 10, 48, 6
_COMMUNITY_SIZE, _NOISE_RATE, _MAX_HUB_DEGREE = 50, 0.1, 300_000


def generate_facts(fact_count: int, seed: int = 0) -> np.ndarray:
    """Return distinct, shuffled rows of subject, relation and object indices.

    Entities form communities, each of a class with six relations. A relation leads from one
    community to another, whose first members are the most likely objects. A tenth of the
    objects are drawn from all entities instead, by Zipf's law.
    """
    generator, entity_count = np.random.default_rng(seed), fact_count // _FACTS_PER_ENTITY
    draw_count, community_count = 2 * fact_count, entity_count // _COMMUNITY_SIZE

    def draw_uniform() -> np.ndarray:
        return generator.random(draw_count)

    cumulative_activity = np.cumsum(generator.lognormal(0, 1, entity_count))
    subjects = np.searchsorted(cumulative_activity, draw_uniform() * cumulative_activity[-1])
    communities = subjects // _COMMUNITY_SIZE
    class_relations = (_RELATIONS_PER_CLASS * draw_uniform() ** 2).astype(int)
    relations = (communities * _RELATIONS_PER_CLASS + class_relations) % _RELATION_COUNT
    targets = generator.integers(community_count, size=(community_count, _RELATIONS_PER_CLASS))
    members = (_COMMUNITY_SIZE * draw_uniform() ** 3).astype(int)
    objects = targets[communities, class_relations] * _COMMUNITY_SIZE + members
    zipf_objects = (entity_count ** draw_uniform()).astype(int)
    objects = np.where(draw_uniform() < _NOISE_RATE, zipf_objects, objects)

    hub_edges = np.arange(min(_MAX_HUB_DEGREE, 3 * entity_count))
    hub_rows = np.column_stack([np.zeros_like(hub_edges), *np.divmod(hub_edges, entity_count)])
    rows = np.concatenate([hub_rows, np.column_stack([subjects, relations, objects])])
    keys = rows @ np.array([_RELATION_COUNT * entity_count, entity_count, 1])
    first_indices = np.sort(np.unique(keys, return_index=True)[1])[:fact_count]
    return generator.permutation(rows[first_indices])


def get_entity_class(entity: int) -> int:
    return entity // _COMMUNITY_SIZE % (_RELATION_COUNT // _RELATIONS_PER_CLASS)


def write_facts(path: Path, facts: np.ndarray) -> None:
    columns = {
        name: pc.binary_join_element_wise(prefix, pa.array(indices).cast(pa.string()), "")
        for name, prefix, indices in zip(("s", "r", "o"), ("e", "r", "e"), facts.T, strict=True)
    }
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns), path, options)
