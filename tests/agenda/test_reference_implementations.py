"""Confusion sets and bitset queries, compared with reference implementations."""

import functools

import numpy as np
import pytest
from agenda.helpers import build_simulator

from dlx_agenda.act_codec import ActCodec
from dlx_agenda.channel import error_model
from dlx_agenda.channel.confusion_sets import build_confusion_sets
from dlx_agenda.common import acts, database
from dlx_agenda.common.rng import seed_rng
from dlx_dialogue import Item, Reserved


@functools.cache
def compute_edit_distance(first, second):
    if not (first and second):
        return len(first + second)
    substitution = compute_edit_distance(first[1:], second[1:]) + (first[0] != second[0])
    return min(
        substitution,
        compute_edit_distance(first[1:], second) + 1,
        compute_edit_distance(first, second[1:]) + 1,
    )


def get_stored_candidates(confusion_sets, vocabulary, index):
    """Return the untied and the tied confusion candidates of entry `index`, as strings."""
    entry = confusion_sets.entries[index]
    texts = [
        vocabulary[candidate]
        for candidate in confusion_sets.candidates[entry.offset :][
            : entry.untied_count + entry.tied_count
        ]
    ]
    return texts[: entry.untied_count], texts[entry.untied_count :]


def assert_entry_matches_reference(confusion_sets, index, text, vocabulary, candidates):
    """Assert that entry `index` has the candidates and probabilities of S27 for `text`."""
    distances = {other: compute_edit_distance(text, other) for other in candidates if other != text}
    nearest = sorted(distances.values())[:6]
    weights = np.array([(1 / d) / sum(1 / k for k in nearest) + 0.15 for d in nearest])

    untied, tied = get_stored_candidates(confusion_sets, vocabulary, index)
    assert set(untied) == {other for other, d in distances.items() if d < nearest[-1]}
    assert set(tied) == {other for other, d in distances.items() if d == nearest[-1]}
    assert [distances[other] for other in untied] == nearest[: len(untied)]
    probabilities = np.diff(confusion_sets.entries[index].cumulative, prepend=0)
    np.testing.assert_allclose(
        probabilities, np.pad(weights / weights.sum(), (0, 6 - len(nearest)))
    )


def test_confusion_candidates_are_nearest_words_of_same_vocabulary():
    compiled = build_simulator("lap").compiled_domain
    processors = compiled.domain.values["processorclass"]
    vocabularies = [acts.USER_TYPES, ["0", "1", "dontcare"], ["no", "yes"], processors]
    confusion_sets = build_confusion_sets(vocabularies)

    words = [(text, vocabulary) for vocabulary in vocabularies for text in vocabulary]
    for index, (text, vocabulary) in enumerate(words):
        assert_entry_matches_reference(confusion_sets, index, text, vocabulary, vocabulary)


@pytest.mark.parametrize(("size", "block_count"), [(512, 1), (514, 2)])
def test_large_vocabulary_is_split_into_alphabetical_blocks(size, block_count):
    vocabulary = [f"{number:03}" for number in np.random.default_rng(0).permutation(size)]
    confusion_sets = build_confusion_sets([vocabulary])

    for block in np.split(np.sort(vocabulary), block_count):
        for text in block[::32].tolist():
            assert_entry_matches_reference(
                confusion_sets, vocabulary.index(text), text, vocabulary, block.tolist()
            )


def test_tie_break_seed_selects_six_candidates_and_covers_all_ties():
    # "aa" is one letter from two of these, and two letters from the other eight.
    vocabulary = ["aa", "ab", "ac", *(letter * 2 for letter in "defghijk")]
    confusion_sets, channel = (
        build_confusion_sets([vocabulary]),
        error_model.ChannelState.create_array()[0],
    )
    seed_rng(channel.rng, 0, 0)
    all_sampled = set()
    for channel.tie_break_seed in np.random.default_rng(0).integers(2**32, size=12):
        sampled = {
            vocabulary[error_model._sample_confusion(channel, confusion_sets, 0)]
            for _ in range(100)
        }
        assert len(sampled) == 6
        assert sampled > {"ab", "ac"}
        all_sampled |= sampled

    assert all_sampled == set(vocabulary[1:])


def sample_query(domain, rng):
    """Yield random constraints, mostly from one row so that most queries have matches."""
    row = rng.integers(domain.row_count)
    for slot in rng.permutation(domain.search)[: rng.integers(5)].tolist():
        listed, cell = domain.values[slot], domain.columns[slot][row]
        random_value = listed[rng.integers(len(listed))]
        choices = [Reserved.DONTCARE, random_value, *[cell if cell in listed else random_value] * 3]
        yield Item(slot, choices[rng.integers(len(choices))])


def find_reference_matches(domain, query):
    """Return the rows of `domain` that match `query`, by a table scan (S9)."""
    return [
        row
        for row in range(domain.row_count)
        if all(value in (Reserved.DONTCARE, domain.columns[slot][row]) for slot, value, _ in query)
    ]


def is_reference_discriminable(domain, query):
    """Return whether `query` is discriminable, by a table scan (S11)."""
    rows = find_reference_matches(domain, query)
    slots = [slot for slot in domain.search if Item(slot, Reserved.DONTCARE) not in query]
    return any(len({domain.columns[slot][row] for row in rows}) > 1 for slot in slots)


@pytest.mark.parametrize("name", ["cr", "sfr", "lap"])
def test_bitset_queries_match_table_scan(name):
    compiled, rng = build_simulator(name).compiled_domain, np.random.default_rng(0)
    domain, table, covered_cases = compiled.domain, (compiled.schemas[0], compiled.database), set()
    for _ in range(80):
        query, items = list(sample_query(domain, rng)), acts.Items.create_array()[0]
        for item in query:
            acts.append_item(items, ActCodec(compiled).encode_item(item))
        size = rng.integers(1, 6)
        expected = find_reference_matches(domain, query[:size])

        # The start positions include the boundaries of the 63-row words.
        for after in {-1, 61, 62, 63, domain.row_count - 1, *expected[::7]}:
            expected_row = next((row for row in expected if row > after), -1)
            assert database.find_next_match(*table, items, size, after) == expected_row
        for limit in (4, 1000):
            assert database.count_matches(*table, items, size, limit) == min(len(expected), limit)
        discriminable = is_reference_discriminable(domain, query[:size])
        assert database.is_discriminable(*table, items, size) == discriminable
        full_query_matches = find_reference_matches(domain, query)
        for row in (0, *expected[:3]):
            assert database.is_matching_row(*table, items, row) == (row in full_query_matches)
        covered_cases.add((min(len(expected), 2), discriminable))

    assert covered_cases >= {(0, False), (1, False), (2, True)}


def test_rows_differing_only_in_dontcare_slots_are_not_discriminable():
    compiled = build_simulator("lap").compiled_domain
    query = acts.Items.create_array()[0]
    for slot in compiled.domain.search:
        acts.append_item(query, ActCodec(compiled).encode_item(Item(slot, Reserved.DONTCARE)))
    table = (compiled.schemas[0], compiled.database)

    assert database.is_discriminable(*table, query, query.count - 1)
    assert not database.is_discriminable(*table, query, query.count)
