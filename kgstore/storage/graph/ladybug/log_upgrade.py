"""Rewriting a write-ahead log of Ladybug 0.22 so that 0.24 replays all of it.

A log record refers to a node by its offset. For a node that its own transaction created, 0.22
logs the offset that the node will have once committed. Ladybug 0.24 numbers such nodes from 2**62,
finds none at the logged offset, and silently skips the record. So each transaction is split, such
that every node is committed before a record refers to it. Records are moved, but never changed.
"""

import struct
from collections.abc import Iterator
from itertools import groupby

_HEADER_SIZE = 25  # the database's id, a flag and a checksum
_LENGTH = struct.Struct("<Q")
_CHECKSUM_SIZE = 8
_TYPE_OFFSET = _LENGTH.size
_TABLE_TYPE_OFFSET = _TYPE_OFFSET + 9  # in an insertion, after the type and the table's id

_BEGIN, _COMMIT, _INSERTION, _CHECKPOINT = 1, 2, 30, 254
_RELATIONSHIP_EDITS = (33, 34, 35)  # deletion, detachment and update
_NODE_TABLE = 1


def upgrade_log(log: bytes) -> bytes:
    """Return an equivalent log, without the unfinished transaction that a kill may leave.

    Raises:
        ValueError: The log is damaged before its last commit.
    """
    if len(log) < _HEADER_SIZE:
        return b""
    upgraded = [log[:_HEADER_SIZE]]
    transaction: list[bytes] = []
    for record in _read_records(log):
        transaction.append(record)
        if record[_TYPE_OFFSET] == _COMMIT:
            upgraded += _split_transaction(transaction)
            transaction = []
        elif record[_TYPE_OFFSET] == _CHECKPOINT:
            upgraded.append(record)
            transaction = []
    return b"".join(upgraded)


def _read_records(log: bytes) -> Iterator[bytes]:
    """Yield each whole record, with its length before it and its checksum after it."""
    start = _HEADER_SIZE
    commit_record = None
    while start + _LENGTH.size <= len(log):
        (length,) = _LENGTH.unpack_from(log, start)
        end = start + _LENGTH.size + length + _CHECKSUM_SIZE
        if length == 0 or end > len(log):
            break
        record = log[start:end]
        if record[_TYPE_OFFSET] == _COMMIT:
            commit_record = record
        yield record
        start = end
    # All commit records have the same bytes, so one after the break shows that it is no torn tail.
    if commit_record is not None and commit_record in log[start:]:
        raise ValueError(f"its log is damaged at byte {start}")


def _split_transaction(records: list[bytes]) -> Iterator[bytes]:
    """Commit after each run of node insertions, and move the relationships' records to the end.

    Those stay in one transaction, since they number its new relationships from its start.
    """
    begin, *body, commit = records
    if begin[_TYPE_OFFSET] != _BEGIN:
        raise ValueError("its log has a transaction with no beginning")
    yield begin
    node_records = (record for record in body if not _is_relationship_record(record))
    for is_insertion, run in groupby(node_records, _is_node_insertion):
        yield from run
        if is_insertion:
            yield from (commit, begin)
    yield from filter(_is_relationship_record, body)
    yield commit


def _is_node_insertion(record: bytes) -> bool:
    return record[_TYPE_OFFSET] == _INSERTION and record[_TABLE_TYPE_OFFSET] == _NODE_TABLE


def _is_relationship_record(record: bytes) -> bool:
    if record[_TYPE_OFFSET] == _INSERTION:
        return not _is_node_insertion(record)
    return record[_TYPE_OFFSET] in _RELATIONSHIP_EDITS
