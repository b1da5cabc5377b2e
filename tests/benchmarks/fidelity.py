"""Comparison of the simulator's statistics with those recorded from PyDial 1.4.

Every statistic is a ratio of two sums over dialogues. The sampling unit of its standard error is
the dialogue, because the turns of one dialogue are correlated.
"""

import collections
import functools
import itertools
import json
import math
import statistics
from typing import NamedTuple

import numpy as np

import dlx
from dlx.rng import Stream, generate_dialogue_seeds
from dlx.training.trainer import Trainer
from dlx_agenda.common import acts
from dlx_agenda.user.state import MAX_TURNS, TERMINATION_REASONS
from dlx_dialogue import MAX_HYPOTHESES

from .common import (
    DOMAINS,
    ENVIRONMENTS,
    SPECS,
    build_task_overrides,
    format_task_name,
    get_pydial_directory,
    get_real_data_overrides,
    print_table,
)

POLICIES = ("handcrafted", "random")
ACT_TYPE_NAMES = np.array([*acts.USER_TYPES, "select", "inform", "inform", "inform"])
ROLLOUT_SIZE = 2000
MAX_ACT_LENGTH = 12


class Difference(NamedTuple):
    group: str
    name: str
    actual: float  # dlx
    expected: float  # PyDial
    z_score: float  # actual - expected, in standard errors pooled over both samples


@functools.cache
def read_reference_statistics():
    return json.loads((get_pydial_directory() / "reference/outcomes.json").read_text())


class RatioAccumulator:
    """The numerator and the denominator of each statistic, per dialogue."""

    def __init__(self, dialogue_count):
        self.sums = collections.defaultdict(lambda: np.zeros(dialogue_count))
        self.dialogue_count = dialogue_count

    def add_values(self, group, dialogue_indices, values, name=""):
        """Add one observation per dialogue to the mean `name` of `group`."""
        self.sums[group, name][dialogue_indices] += values
        self.sums[group, name, "denominator"][dialogue_indices] += 1

    def add_labels(self, group, dialogue_indices, labels):
        """Add one observation per dialogue to the categorical distribution `group`."""
        for label in np.unique(labels):
            self.sums[group, str(label)][dialogue_indices[labels == label]] += 1
        self.sums[group, "denominator"][dialogue_indices] += 1

    def compare_ratio(self, group, name, expected, reference_count):
        """Compare one statistic with `expected`, measured on `reference_count` dialogues."""
        numerator = self.sums[group, name]
        denominator = self.sums.get(
            (group, name, "denominator"), self.sums.get((group, "denominator"))
        )
        actual = numerator.sum() / denominator.sum()
        # The variance floor is the resolution of the reference sample: one event.
        residual_variance = max(np.var(numerator - actual * denominator), 1 / reference_count)
        variance = residual_variance / denominator.mean() ** 2
        standard_error = math.sqrt(variance * (1 / self.dialogue_count + 1 / reference_count))
        return Difference(group, name, actual, expected, (actual - expected) / standard_error)

    def compare_frequencies(self, group, expected, reference_count):
        """Yield a difference for each label that occurs in `group` or in the mapping `expected`."""
        labels = {key[1] for key in self.sums if key[0] == group} - {"denominator"}
        for label in sorted(labels | set(expected)):
            yield self.compare_ratio(group, label, expected.get(label, 0), reference_count)


def collect_statistics(environment, domain, policy, dialogue_count, seed):
    overrides = build_task_overrides(environment, domain, seed)
    overrides |= {"policy.use": policy, **get_real_data_overrides()}
    trainer = Trainer(dlx.load_spec(SPECS / "handcrafted_lap.toml", overrides))
    accumulator = RatioAccumulator(dialogue_count)
    for offset in range(0, dialogue_count, ROLLOUT_SIZE):
        batch_size = min(ROLLOUT_SIZE, dialogue_count - offset)
        seeds = generate_dialogue_seeds(seed, Stream.EVALUATION, offset, batch_size)
        callback = functools.partial(record_step, accumulator, offset, policy == "handcrafted")
        rollout = trainer.collector.collect_rollout(seeds, trainer.progress, step_callback=callback)
        dialogue_indices = offset + np.arange(batch_size)
        for name, values in rollout.metrics.items():
            accumulator.add_values("outcomes", dialogue_indices, values, name)
        accumulator.add_labels("lengths", dialogue_indices, rollout.metrics["turns"].astype(int))
    return accumulator


def record_step(accumulator, offset, is_handcrafted, dialogues, batch_indices):
    """Record one turn of a batch whose first dialogue has index `offset` in `accumulator`."""
    domain, dialogue_states, _ = dialogues.state(batch_indices)
    states, user = dialogues.simulator_states, dialogues.simulator_states["user"]
    terminated, reasons = states["ended"][batch_indices], user["termination_reason"][batch_indices]
    reason_names = np.array(TERMINATION_REASONS)[reasons[terminated]]
    accumulator.add_labels("endings", offset + batch_indices[terminated], reason_names)

    counted = batch_indices[~terminated | (reasons == MAX_TURNS)]
    indices, actions = offset + counted, dialogue_states["last_action"][counted]
    user_acts = user["user_act"]
    system_act_types = dialogue_states["system_act"]["act"]["type"][counted]
    accumulator.add_labels("user_act_types", indices, ACT_TYPE_NAMES[user_acts["type"][counted]])
    accumulator.add_labels("user_act_item_counts", indices, user_acts["items"]["count"][counted])
    accumulator.add_labels("system_act_types", indices, ACT_TYPE_NAMES[system_act_types])
    accumulator.add_values("system_inform_none", indices, system_act_types >= acts.NO_MATCH)
    if not is_handcrafted:
        action_names, has_action = np.array([a.name for a in domain.actions]), actions >= 0
        labels = action_names[actions[has_action]]
        accumulator.add_labels("summary_actions", indices[has_action], labels)
        return
    if (actions < 0).all() and len(actions):  # the first turn
        record_goals(accumulator, indices, user, domain)
    active = batch_indices[~terminated]
    record_channel(accumulator, offset + active, states, active)


def record_goals(accumulator, dialogue_indices, user, domain):
    constraints, requests = user["constraints"]["entries"][:, :3], user["requests"]
    slots, values = acts.get_slot(constraints), acts.get_value(constraints)  # [D, 3]
    cells = domain.database.cells[:, slots]  # [rows, D, 3]
    is_dontcare = values == acts.DONTCARE
    match_counts = ((cells == values) | is_dontcare).all(axis=2).sum(axis=0)
    is_used = np.arange(3) < requests["count"][:, None]
    requested_slots = np.where(is_used, requests["entries"][:, :3] >> 32, -1)
    accumulator.add_labels("dontcare_count", dialogue_indices, is_dontcare.sum(axis=1))
    accumulator.add_labels("requests_count", dialogue_indices, requests["count"])
    accumulator.add_labels("matching_entities", dialogue_indices, match_counts)
    accumulator.add_labels("patience", dialogue_indices, user["remaining_repeats"])
    for index, slot in enumerate(domain.slots):
        is_constrained = (slots == index).any(axis=1)
        is_requested = (requested_slots == index).any(axis=1)
        accumulator.add_values("constraint_slot_frequency", dialogue_indices, is_constrained, slot)
        accumulator.add_values("request_slot_frequency", dialogue_indices, is_requested, slot)


def record_channel(accumulator, dialogue_indices, states, batch_indices):
    def get_padded_items(act):  # [..., MAX_ACT_LENGTH], padded with -1
        is_used = np.arange(MAX_ACT_LENGTH) < act["items"]["count"][batch_indices][..., None]
        return np.where(is_used, act["items"]["entries"][batch_indices, ..., :MAX_ACT_LENGTH], -1)

    hypotheses, true_act = states["channel"]["hypotheses"], states["user"]["user_act"]
    counts, types = hypotheses["count"][batch_indices], hypotheses["acts"]["type"][batch_indices]
    is_listed = np.arange(MAX_HYPOTHESES) < counts[:, None]  # [D, MAX_HYPOTHESES]
    scores = np.where(is_listed, hypotheses["scores"][batch_indices], 0)
    items, true_items = get_padded_items(hypotheses["acts"]), get_padded_items(true_act)[:, None]
    has_true_type = types == true_act["type"][batch_indices, None]
    is_correct = is_listed & has_true_type & (np.sort(items) == np.sort(true_items)).all(axis=2)
    has_true_slots = (items[:, 0] >> 32 == true_items[:, 0] >> 32).all(axis=1)
    kinds = np.where(has_true_type[:, 0], np.where(has_true_slots, "value", "slot"), "act_type")
    true_ranks = np.where(is_correct.any(axis=1), is_correct.argmax(axis=1).astype(str), "absent")
    is_top_error = ~is_correct[:, 0]
    true_confidence = (scores * is_correct).sum(axis=1)
    null_confidence = (scores * (types == acts.NULL)).sum(axis=1)
    accumulator.add_labels("nbest_length", dialogue_indices, counts)
    accumulator.add_labels("true_act_position", dialogue_indices, true_ranks)
    accumulator.add_labels("error_kinds_top", dialogue_indices[is_top_error], kinds[is_top_error])
    accumulator.add_values("true_act_confidence_mean", dialogue_indices, true_confidence)
    accumulator.add_values("null_confidence_mean", dialogue_indices, null_confidence)
    for rank, mask in enumerate(is_listed.T):
        accumulator.add_values("confidence", dialogue_indices[mask], scores[mask, rank], str(rank))


def compute_differences(environment, domain, policy, dialogue_count, seed):
    """Yield a `Difference` for every statistic of one task under `policy`."""
    accumulator = collect_statistics(environment, domain, policy, dialogue_count, seed)
    reference = read_reference_statistics()
    expected = reference["tasks"][format_task_name(environment, domain)][policy]
    reference_count = expected["n"]
    yield from compare_outcomes(accumulator, expected)
    histogram = enumerate(expected["turns_histogram"])
    lengths = {str(turns): count / reference_count for turns, count in histogram if count}
    yield from accumulator.compare_frequencies("lengths", lengths, reference_count)
    no_match_rate = expected["system_inform_none"]
    yield accumulator.compare_ratio("system_inform_none", "", no_match_rate, reference_count)
    groups = ["endings", "user_act_types", "user_act_item_counts", "system_act_types"]
    if policy == "random":
        groups.append("summary_actions")
    for group in groups:
        yield from accumulator.compare_frequencies(group, expected[group], reference_count)
    if policy == "handcrafted" and environment == 1:
        yield from compare_goals(accumulator, reference["goals"][domain.upper()])
    if policy == "handcrafted" and environment in (3, 5, 6):
        channel = reference["channel"][f"env{environment}"][domain.upper()]
        yield from compare_channel(accumulator, channel, reference_count)


def compare_outcomes(accumulator, expected):
    actual_count, reference_count = accumulator.dialogue_count, expected["n"]
    for name, expected_mean, expected_deviation in [
        ("reward", expected["reward_mean"], expected["reward_sd"]),
        ("success", expected["success_rate"], expected["success_se"] * math.sqrt(reference_count)),
        ("turns", expected["turns_mean"], expected["turns_sd"]),
    ]:
        values = accumulator.sums["outcomes", name]
        sum_of_squares = actual_count * values.var() + reference_count * expected_deviation**2
        variance = sum_of_squares / (actual_count + reference_count)
        standard_error = math.sqrt(variance * (1 / actual_count + 1 / reference_count)) or math.inf
        z_score = (values.mean() - expected_mean) / standard_error
        yield Difference("outcomes", name, values.mean(), expected_mean, z_score)


def compare_goals(accumulator, expected):
    count_groups = ("dontcare_count", "requests_count", "matching_entities", "patience")
    for group in (*count_groups, "constraint_slot_frequency", "request_slot_frequency"):
        yield from accumulator.compare_frequencies(group, expected[group], expected["n"])


def compare_channel(accumulator, expected, reference_count):
    for group in ("nbest_length", "true_act_position", "error_kinds_top"):
        yield from accumulator.compare_frequencies(group, expected[group], reference_count)
    for group in ("true_act_confidence_mean", "null_confidence_mean"):
        yield accumulator.compare_ratio(group, "", expected[group], reference_count)
    for rank, score in enumerate(expected["confidence_by_rank"]):
        yield accumulator.compare_ratio("confidence", str(rank), score["mean"], reference_count)


def format_outcome_row(case, differences):
    environment, domain, policy = case
    cells = (f"{d.actual:.3f}, {d.expected:.3f} ({d.z_score:+.1f})" for d in differences[:3])
    return f"env{environment}-{domain}", policy, *cells


def format_group_row(group, entries):
    """Summarize `entries`, the (absolute z-score, location) pairs of one group of statistics."""
    root_mean_square = math.hypot(*(z_score for z_score, _ in entries)) / len(entries) ** 0.5
    max_z_score, location = max(entries)
    return group, len(entries), f"{root_mean_square:.2f}", f"{max_z_score:.1f}", location


def benchmark_fidelity(dialogue_count=100_000, seed=1):
    results = {
        case: list(compute_differences(*case, dialogue_count, seed))
        for case in itertools.product(ENVIRONMENTS, DOMAINS, POLICIES)
    }
    print_table(
        ["Task", "Policy", *(f"{m}: dlx, PyDial (errors)" for m in ("Reward", "Success", "Turns"))],
        itertools.starmap(format_outcome_row, results.items()),
    )
    bias = statistics.fmean(reward.actual - reward.expected for reward, *_ in results.values())
    print(f"\nMean signed difference in reward: {bias:+.3f}")

    groups = collections.defaultdict(list)
    for case, differences in results.items():
        for difference in differences:
            location = f"{difference.name} in {case}"
            groups[difference.group].append((abs(difference.z_score), location))
    print_table(
        ["Statistics", "Compared", "Root mean square of errors", "Largest", "Where"],
        itertools.starmap(format_group_row, groups.items()),
    )
