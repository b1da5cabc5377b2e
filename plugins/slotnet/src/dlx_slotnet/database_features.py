"""Statistics of the entity table under the current belief, at a cost nearly constant in rows."""

from dlx_agenda.toolkit import DialogueState, Schema, acts, jit_function
from dlx_agenda.toolkit import database as db

MAX_SAMPLE_SIZE = 24


@jit_function
def sample_matches(
    schema: Schema, database: db.Database, query: acts.Items, sample: acts.Items
) -> int:
    """Return the number of rows that match a query, and collect a systematic sample of them.

    Args:
        schema: The domain's slot metadata.
        database: The entity table.
        query: The constraints to match.
        sample: Receives up to `MAX_SAMPLE_SIZE` evenly spaced matches, starting with the first.
    """
    match_count = db.count_matches(schema, database, query, query.count, len(database.cells))
    stride, skip_count = (match_count + MAX_SAMPLE_SIZE - 1) // MAX_SAMPLE_SIZE, 0
    sample.count = 0
    for word in range(database.bitsets.shape[1] if match_count else 0):
        bits = db.compute_match_bits(schema, database, query, query.count, word)
        while skip_count < db.count_bits(bits):
            for _ in range(skip_count):
                bits &= bits - 1
            acts.append_item(sample, word * db.ROWS_PER_WORD + db.count_bits((bits & -bits) - 1))
            skip_count = stride
        skip_count -= db.count_bits(bits)
    return match_count


@jit_function
def count_matches_with_value(
    schema: Schema, database: db.Database, query: acts.Items, slot: int, value: int
) -> int:
    """Set one constraint of a query, and return its match count, clipped to `MAX_SAMPLE_SIZE`.

    Args:
        schema: The domain's slot metadata.
        database: The entity table.
        query: The constraints to match. Modified in place.
        slot: The slot whose constraint is added or replaced.
        value: The value id, or DONTCARE.
    """
    acts.set_slot_value(query, slot, value)
    return db.count_matches(schema, database, query, query.count, MAX_SAMPLE_SIZE)


@jit_function
def compute_gini_impurity(database: db.Database, sample: acts.Items, slot: int) -> float:
    """Return the probability that two independent draws from `sample` differ in `slot`."""
    differing_pair_count = 0
    for index in range(sample.count):
        value = db.get_cell(database, sample.entries[index], slot)
        for other_index in range(index):
            differing_pair_count += (
                db.get_cell(database, sample.entries[other_index], slot) != value
            )
    return 2 * differing_pair_count / max(sample.count, 1) ** 2


@jit_function
def compute_mismatch_probability(
    state: DialogueState, database: db.Database, slot: int, row: int
) -> float:
    """Return the belief in `state` that `row` violates the constraint on `slot`; 0 for row -1."""
    belief = state.slots[slot]
    if row < 0 or belief.top_probability == 0:
        return 0.0
    is_top_satisfied = db.satisfies_constraint(database, row, slot, belief.top_value)
    is_second_satisfied = db.satisfies_constraint(database, row, slot, belief.second_value)
    top_mismatch = belief.top_probability * (not is_top_satisfied)
    second_mismatch = belief.second_probability * (not is_second_satisfied)
    return min(top_mismatch + second_mismatch, 1.0)


@jit_function
def compute_match_probability(
    state: DialogueState, schema: Schema, database: db.Database, row: int
) -> float:
    """Return the belief in `state` that `row` satisfies every constraint; 0 for row -1."""
    probability = 1.0 if row >= 0 else 0.0
    for index in range(schema.system_requestable_count):
        slot = schema.system_requestable[index]
        probability *= 1 - compute_mismatch_probability(state, database, slot, row)
    for index in range(state.accepted.count if schema.has_constraints else 0):
        slot = acts.get_slot(state.accepted.entries[index])
        if not schema.slots[slot].is_system_requestable:
            probability *= 1 - compute_mismatch_probability(state, database, slot, row)
    return probability


@jit_function
def compute_name_match_probability(
    state: DialogueState, schema: Schema, database: db.Database, name: int
) -> float:
    """Return the highest match probability of the rows with the value id `name`; 0 if none."""
    max_probability = 0.0
    row = database.first_row_with_name[name] if name < acts.DONTCARE else -1
    while row >= 0:
        probability = compute_match_probability(state, schema, database, row)
        max_probability, row = (
            max(max_probability, probability),
            db.get_next_row_with_name(database, row),
        )
    return max_probability


@jit_function
def find_offered_row(state: DialogueState, schema: Schema, database: db.Database) -> int:
    """Return a row named `state.last_offer`, preferably matching `state.accepted`, or -1."""
    if state.last_offer == acts.NONE:
        return -1
    first_row = row = database.first_row_with_name[state.last_offer]
    while row >= 0 and not db.is_matching_row(schema, database, state.accepted, row):
        row = db.get_next_row_with_name(database, row)
    return row if row >= 0 else first_row


@jit_function
def has_unoffered_row(
    state: DialogueState, schema: Schema, database: db.Database, sample: acts.Items
) -> bool:
    """Return whether the name of any row in `sample` is missing from `state.offered_names`."""
    for index in range(sample.count):
        name = db.get_cell(database, sample.entries[index], schema.name_slot)
        if not acts.has_item(state.offered_names, acts.pack_item(schema.name_slot, name)):
            return True
    return False
