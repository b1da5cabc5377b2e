"""The confusion sets of the error model: each word's nearest neighbours by edit distance (S27)."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

import dlx
from dlx_agenda.common.jit import Array, Record

CANDIDATE_COUNT = 6

MAX_BLOCK_SIZE = 512
"""Larger vocabularies are split into alphabetical blocks, so that the cost stays linear."""


class ConfusionEntry(Record):
    """The range of `ConfusionSets.candidates` that belongs to one word, nearest first."""

    offset: int
    untied_count: int  # candidates that are always in the word's confusion set
    tied_count: int  # candidates that tie for its remaining positions
    cumulative: Annotated[Array[float], CANDIDATE_COUNT]  # probability by position


class ConfusionSets(NamedTuple):
    """The confusion candidates of every word of several vocabularies."""

    entries: Array[ConfusionEntry]  # one per word of the concatenated vocabularies
    candidates: Array[int]  # indices into the word's own vocabulary


def build_confusion_sets(vocabularies: Sequence[Sequence[str]]) -> ConfusionSets:
    """Find the confusion candidates of each word.

    Args:
        vocabularies: Lists of at least two words each. Candidates come from the word's own list.
    """
    entries: Any = ConfusionEntry.create_array(sum(map(len, vocabularies)))
    candidates: list[dlx.Ints] = []
    entry_offset = candidate_offset = 0
    for vocabulary in vocabularies:
        for word_indices in _split_into_blocks(vocabulary):
            block = [vocabulary[index] for index in word_indices]
            block_entries, block_candidates = _find_block_candidates(block)
            block_entries["offset"] += candidate_offset
            entries[entry_offset + word_indices] = block_entries
            candidates.append(word_indices[block_candidates])
            candidate_offset += len(block_candidates)
        entry_offset += len(vocabulary)
    return ConfusionSets(entries, np.concatenate(candidates))


def _split_into_blocks(vocabulary: Sequence[str]) -> Iterator[dlx.Ints]:
    """Yield the indices of each alphabetical block of at most MAX_BLOCK_SIZE words."""
    sorted_indices = sorted(range(len(vocabulary)), key=vocabulary.__getitem__)
    yield from np.array_split(np.array(sorted_indices), -(-len(vocabulary) // MAX_BLOCK_SIZE))


def _find_block_candidates(block: list[str]) -> tuple[Any, dlx.Ints]:
    """Return a `ConfusionEntry` per word of `block`, and their candidates as indices into it."""
    # Two words are identical only if a table has the literal value "dontcare".
    distances = np.maximum(cdist(block, block, scorer=Levenshtein.distance, dtype=np.int32), 1)
    np.fill_diagonal(distances, distances.max() + 1)
    count = min(CANDIDATE_COUNT, len(block) - 1)
    nearest = np.sort(np.partition(distances, count - 1, axis=1)[:, :count])  # [words, count]
    max_distance = nearest[:, -1:]  # [words, 1]

    entries: Any = ConfusionEntry.create_array(len(block))
    entries["untied_count"] = (nearest < max_distance).sum(axis=1)
    entries["tied_count"] = (distances == max_distance).sum(axis=1)
    sizes = entries["untied_count"] + entries["tied_count"]
    entries["offset"] = sizes.cumsum() - sizes
    weights = (1 / nearest) / (1 / nearest).sum(axis=1, keepdims=True) + 0.15
    cumulative = weights.cumsum(axis=1) / weights.sum(axis=1)[:, None]  # [words, count]
    entries["cumulative"] = 1.0
    entries["cumulative"][:, : count - 1] = cumulative[:, :-1]

    words, candidates = np.nonzero(distances <= max_distance)
    return entries, candidates[np.lexsort((distances[words, candidates], words))]
