"""Rows and facts as the Arrow tables that Ladybug scans. Each column is named `row_FIELD`."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.arrays import Ints
from kgstore.evidence.derivation import FactGroup
from kgstore.storage.graph.base import Fields
from kgstore.storage.graph.fact_columns import FACT_COLUMNS, FACT_PROPERTY_NAMES, ColumnType
from kgstore.storage.graph.fact_edits import CREATE, DELETE, FactEdit

_ARROW_TYPES = {
    ColumnType.STRING: pa.string(),
    ColumnType.STRING_LIST: pa.list_(pa.string()),
    ColumnType.DOUBLE: pa.float64(),
    ColumnType.INTEGER: pa.int64(),
    ColumnType.BOOLEAN: pa.bool_(),
}
_FIELD_TYPES = {
    "value": ColumnType.DOUBLE,
    "chance": ColumnType.DOUBLE,
    "types": ColumnType.STRING_LIST,
    "relations": ColumnType.STRING_LIST,
    "uncertain": ColumnType.BOOLEAN,
    "records": ColumnType.INTEGER,
    **{column.name: column.type for column in FACT_COLUMNS},
}
"""The type of each row field. A field that is not listed is a string."""
_TRIPLE_FIELDS = ("subject", "object", "relation")
"""The first columns of a fact table. `COPY` takes the two endpoints before the properties."""


def build_row_table(fields: Iterable[str], rows: Sequence[Fields]) -> pa.Table:
    """Build a table with a column for each of `fields`."""
    return pa.table(
        {
            f"row_{field}": _build_column(field, list(map(itemgetter(field), rows)))
            for field in fields
        }
    )


def apply_fact_edits(
    stored_pages: Iterable[pa.Table], edit_batches: Iterable[Sequence[FactEdit]]
) -> pa.Table:
    """Return all facts after the edits, with the columns that `COPY` takes.

    `edit_batches` is consumed before `stored_pages`, since producing an edit may delete facts.
    """
    written_tables, outdated_keys = [], []
    for edits in edit_batches:
        if groups := [edit.group for edit in edits if edit.kind is not DELETE]:
            written_tables.append(_build_fact_table(groups))
        if groups := [edit.group for edit in edits if edit.kind is not CREATE]:
            outdated_keys.append(_join_triples(_build_triple_columns(groups)))
    schema = _get_fact_schema()
    kept_tables = [page.rename_columns(schema.names).cast(schema) for page in stored_pages]
    if kept_tables and outdated_keys:
        kept_tables = [
            _remove_facts(pa.concat_tables(kept_tables), pa.concat_arrays(outdated_keys))
        ]
    batches = [
        _dictionary_encode(batch)
        for table in kept_tables
        for batch in table.to_batches()
        if len(batch)
    ]
    batches += [batch for table in written_tables for batch in table.to_batches()]
    return pa.Table.from_batches(batches) if batches else pa.table({})


def _remove_facts(facts: pa.Table, removed_keys: pa.Array) -> pa.Table:
    chunks = [_join_triples(batch.columns[: len(_TRIPLE_FIELDS)]) for batch in facts.to_batches()]
    keys = pa.chunked_array(chunks, removed_keys.type)
    return facts.filter(pc.invert(pc.is_in(keys, removed_keys)))


def _join_triples(triple_columns: Sequence[pa.Array]) -> pa.Array:
    """Join each triple into one key. The separator is a zero byte, which no name contains."""
    columns = (column.cast(pa.string()) for column in triple_columns)
    return pc.binary_join_element_wise(*columns, "\0").cast(pa.large_string())


def _dictionary_encode(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Give stored facts the column types that `_build_fact_table` produces."""
    subjects, objects, *other_columns = batch.columns
    subjects, *other_columns = _take_as_dictionary(
        [subjects, *other_columns], np.arange(len(batch))
    )
    return batch.from_arrays([subjects, objects, *other_columns], batch.schema.names)


def _build_fact_table(groups: list[FactGroup]) -> pa.Table:
    # Facts with equal evidence mostly share one tuple of properties, which is converted once.
    properties = list(chain.from_iterable(group.facts.values() for group in groups))
    identities = np.fromiter(map(id, properties), np.uint64)
    _, first_indices, inverse = np.unique(identities, return_index=True, return_inverse=True)
    distinct_values = zip(*map(properties.__getitem__, first_indices.tolist()), strict=True)
    columns = list(map(_build_column, FACT_PROPERTY_NAMES, distinct_values, strict=True))
    return pa.table(
        [*_build_triple_columns(groups), *_take_as_dictionary(columns, inverse)],
        _get_fact_schema().names,
    )


def _build_triple_columns(groups: list[FactGroup]) -> list[pa.Array]:
    """Build the columns of `_TRIPLE_FIELDS`, with a row for each fact."""
    subjects, relations, facts = zip(*groups, strict=True)
    group_indices = np.repeat(np.arange(len(facts)), list(map(len, facts)))
    subject_column, relation_column = _take_as_dictionary(
        [_build_column("subject", subjects), _build_column("relation", relations)], group_indices
    )
    object_column = _build_column("object", list(chain.from_iterable(facts)))
    return [subject_column, object_column, relation_column]


def _take_as_dictionary(columns: Iterable[pa.Array], indices: Ints) -> list[pa.Array]:
    """Select the rows `indices`, of shape (rows,), as dictionary arrays of four bytes a row."""
    index_array = pa.array(indices, pa.int32())
    return [pa.DictionaryArray.from_arrays(index_array, column) for column in columns]


@cache
def _get_fact_schema() -> pa.Schema:
    return build_row_table((*_TRIPLE_FIELDS, *FACT_PROPERTY_NAMES), []).schema


def _build_column(field: str, values: Sequence[Any]) -> pa.Array:
    """Build a column of an explicit type, since none can be inferred if all values are null."""
    return pa.array(values, _ARROW_TYPES[_FIELD_TYPES.get(field, ColumnType.STRING)])
