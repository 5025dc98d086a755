"""Finds pairs of names that may refer to one thing, from their text and their facts."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz import fuzz, process
from scipy import sparse

from kgstore.arrays import Floats, Ints, expand_ranges, find_sorted_indices

type _Incidence = Any
"""A sparse 0/1 matrix in CSR format, of shape (names, features)."""

_MAX_NAMES_PER_FEATURE = 60
"""A more frequent feature proposes no candidate pairs, which keeps the search linear."""
_ROWS_PER_BLOCK = 20_000
_LOOKUPS_PER_BLOCK = 2_000_000
_MIN_FEATURE_OVERLAP = 0.3
_MIN_SCORE = 0.5
_NGRAM_LENGTH = 4
_REORDERED_WORDS_SIMILARITY = 0.95
_ABBREVIATION_SIMILARITY = 0.8
_STOP_WORDS = {"the", "of", "and", "a", "an", "for", "is", "has", "was"}


class DuplicatePairs(NamedTuple):
    """Parallel arrays of shape (pairs,), by descending score. `left` and `right` index names."""

    left: Ints
    right: Ints
    score: Floats
    name_similarity: Floats
    shared_fact_count: Ints


def find_likely_duplicates(
    labels: Sequence[str], name_indices: Ints, context_ids: Ints
) -> DuplicatePairs:
    """Score the pairs of names that share rare text features or rare facts.

    Args:
        labels: The display text of each name.
        name_indices: Shape (occurrences,). The name of each occurrence of a name in a fact.
        context_ids: Shape (occurrences,). An id for the other two parts of that fact.
    """
    words = [_split_words(label) for label in labels]
    text_incidence = _build_text_incidence(words)
    fact_incidence = _build_incidence(len(labels), name_indices, context_ids)
    candidates = [*_iter_candidate_pairs(text_incidence), *_iter_candidate_pairs(fact_incidence)]
    left, right = np.divmod(np.unique(np.concatenate(candidates)), len(labels))

    name_similarity = _compute_name_similarity(
        [words[index] for index in left], [words[index] for index in right]
    )
    rarity = 1 / np.maximum(1, fact_incidence.sum(axis=0) - 1)
    shared_counts, shared_rarity = _measure_shared_features(fact_incidence, left, right, rarity)
    total_rarity = fact_incidence @ rarity
    # The overlap coefficient of the two names' facts, weighted by rarity.
    fact_similarity = shared_rarity / (np.minimum(total_rarity[left], total_rarity[right]) + 1)
    score = _combine_similarities(name_similarity, fact_similarity)
    # Apollo 11 and Apollo 12 have similar names and facts, so different digits halve the score.
    digit_ids = _assign_ids(" ".join(re.findall(r"\d+", label)) for label in labels)
    score[digit_ids[left] != digit_ids[right]] /= 2

    order = np.argsort(-score, kind="stable")[: np.count_nonzero(score >= _MIN_SCORE)]
    return DuplicatePairs(
        left[order],
        right[order],
        score[order],
        name_similarity[order],
        shared_counts[order].astype(int),
    )


def _combine_similarities(name_similarity: Floats, fact_similarity: Floats) -> Floats:
    """Return the noisy-or of two arrays of shape (pairs,). Only near-equal names count alone."""
    name_score = 0.9 * name_similarity**4
    fact_score = fact_similarity * (0.6 + 0.4 * name_similarity)
    return 1 - (1 - name_score) * (1 - fact_score)


def _assign_ids(texts: Iterable[str]) -> Ints:
    """Return an integer for each text, equal for equal texts."""
    ids: dict[str, int] = {}
    return np.array([ids.setdefault(text, len(ids)) for text in texts], int)


def _measure_shared_features(
    incidence: _Incidence, left: Ints, right: Ints, rarity: Floats
) -> tuple[Floats, Floats]:
    """Return the count and the summed rarity of the features that each pair of names shares.

    `left`, `right` and the results have shape (pairs,), and `rarity` has shape (features,). The
    features of the name with fewer are looked up in the other, which may be a hub in every pair.
    """
    incidence.sort_indices()
    feature_counts = np.diff(incidence.indptr)
    column_count = incidence.shape[1]
    entry_rows = np.repeat(np.arange(len(feature_counts)), feature_counts)
    entry_keys = entry_rows * column_count + incidence.indices
    is_left_smaller = feature_counts[left] <= feature_counts[right]
    smaller = np.where(is_left_smaller, left, right)
    larger = np.where(is_left_smaller, right, left)

    shared_counts, shared_rarity = np.zeros(len(left)), np.zeros(len(left))
    block_ids = np.cumsum(feature_counts[smaller]) // _LOOKUPS_PER_BLOCK
    for block in np.split(np.arange(len(left)), np.flatnonzero(np.diff(block_ids)) + 1):
        rows = smaller[block]
        pairs, entries = expand_ranges(incidence.indptr[rows], incidence.indptr[rows + 1])
        columns = incidence.indices[entries]
        is_shared = (
            find_sorted_indices(entry_keys, larger[block][pairs] * column_count + columns) >= 0
        )
        shared_counts[block] = np.bincount(pairs, is_shared, len(block))
        shared_rarity[block] = np.bincount(pairs, is_shared * rarity[columns], len(block))
    return shared_counts, shared_rarity


def _split_words(label: str) -> list[str]:
    """Split `label`, camel case included, into lowercase words without accents or stop words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label.replace(".", ""))
    decomposed = unicodedata.normalize("NFKD", spaced)
    unaccented = "".join(char for char in decomposed if not unicodedata.combining(char))
    words = re.findall(r"[^\W_]+[+#]*", unaccented.casefold())
    return [word for word in words if word not in _STOP_WORDS] or words


def _make_acronym(words: list[str]) -> str:
    return "".join(word[0] for word in words) if len(words) > 1 else ""


def _extract_text_features(words: list[str]) -> set[str]:
    """Return a name's joined text and acronym (`=`), its words (`+`) and its character n-grams."""
    text = "".join(words)
    padded = f" {text} "
    ngram_count = max(1, len(padded) - _NGRAM_LENGTH + 1)
    ngrams = {padded[start : start + _NGRAM_LENGTH] for start in range(ngram_count)}
    acronym = _make_acronym(words) or text
    return {f"={text}", f"={acronym}", *(f"+{word}" for word in words), *ngrams}


def _build_text_incidence(words_by_name: list[list[str]]) -> _Incidence:
    entries = [
        (row, feature)
        for row, words in enumerate(words_by_name)
        for feature in _extract_text_features(words)
    ]
    rows = np.array([row for row, _ in entries], int)
    feature_ids = _assign_ids(feature for _, feature in entries)
    return _build_incidence(len(words_by_name), rows, feature_ids)


def _build_incidence(name_count: int, rows: Ints, feature_ids: Ints) -> _Incidence:
    """Build the matrix from `rows` and `feature_ids`, of shape (entries,), which may repeat."""
    _, columns = np.unique(feature_ids, return_inverse=True)
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_array((ones, (rows, columns)), (name_count, len(rows) + 1)).minimum(1)


def _iter_candidate_pairs(incidence: _Incidence) -> Iterator[Ints]:
    """Yield blocks of the pairs whose rare features overlap, as `left * name_count + right`."""
    names_per_feature = incidence.sum(axis=0)
    is_rare = (names_per_feature > 1) & (names_per_feature <= _MAX_NAMES_PER_FEATURE)
    rare_features = incidence[:, is_rare].tocsr()
    feature_counts = rare_features.sum(axis=1)
    transposed = rare_features.T.tocsr()
    name_count = rare_features.shape[0]
    for start in range(0, name_count, _ROWS_PER_BLOCK):
        overlaps = (rare_features[start : start + _ROWS_PER_BLOCK] @ transposed).tocoo()
        left, right = overlaps.row.astype(np.int64) + start, overlaps.col
        min_overlaps = _MIN_FEATURE_OVERLAP * np.minimum(
            feature_counts[left], feature_counts[right]
        )
        is_candidate = (left < right) & (overlaps.data >= min_overlaps)
        yield left[is_candidate] * name_count + right[is_candidate]


def _compute_name_similarity(left_words: list[list[str]], right_words: list[list[str]]) -> Floats:
    """Return each pair's edit similarity, raised for reordered words and for abbreviations."""
    left_texts = ["".join(words) for words in left_words]
    right_texts = ["".join(words) for words in right_words]
    similarity: Floats = process.cpdist(left_texts, right_texts, scorer=fuzz.ratio).ravel() / 100
    for index, pair in enumerate(zip(left_words, right_words, strict=True)):
        shorter, longer = sorted(pair, key=len)
        if not shorter:
            continue
        if sorted(shorter) == sorted(longer):
            similarity[index] = max(similarity[index], _REORDERED_WORDS_SIMILARITY)
        elif set(shorter) < set(longer) or shorter == [_make_acronym(longer)]:
            similarity[index] = max(similarity[index], _ABBREVIATION_SIMILARITY)
    return similarity
