"""The options and the dynamics of the slot-filling task."""

import math
import random
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal

import attrs
import numpy as np

import dlx
from dlx_slotfill.form import (
    ACTION_NAMES,
    ASK_NEXT,
    FORM_STATE,
    REPEAT_NUMPAD,
    REPEAT_ORAL,
    SUMMARIZE_INFORM,
    Form,
)
from dlx_slotfill.users import (
    BernoulliUser,
    ThresholdUser,
    User,
    sample_half_gaussian,
    sample_poisson,
)

RULES_VERSION = "1"
"""Increment this with any change that makes a seed produce a different dialogue."""

SUCCESS_REWARD = 100.0


@attrs.frozen(kw_only=True)
class Slotfill:
    """Slot filling by voice, with recognition errors, or by keypad, with a risk of hang-up."""

    provides: ClassVar = (FORM_STATE,)
    # All keys but `hangup_penalty`, which no metric depends on.
    inference_options: ClassVar = (
        *("use", "user", "p", "population", "hangup", "p_spread", "mean_tolerance", "slots"),
        *("turn_limit", "error_rate", "score_mean", "score_spread", "discount"),
    )

    user: int | None = dlx.option(
        None, "Seed from which the user is sampled. Defaults to run.seed.", at_least=0
    )
    p: float | None = dlx.option(
        None, "Hang-up probability per keypad request. Excludes user.", at_least=0, at_most=1
    )
    population: bool = dlx.option(False, "Sample a new user per dialogue. Excludes user and p.")
    hangup: Literal["bernoulli", "poisson"] = dlx.option(
        "bernoulli",
        'Hang-up model. "bernoulli": probability p, as in the paper. "poisson": a request limit.',
    )
    p_spread: float = dlx.option(0.2, "Scale of the half-Gaussian distribution of p.", at_least=0)
    mean_tolerance: float = dlx.option(
        2.0, "Mean keypad request limit of a Poisson user.", at_least=0, at_most=100
    )
    slots: int = dlx.option(5, "Number of slots to fill.", at_least=1, at_most=1000)
    turn_limit: int = dlx.option(
        25, "Turns after which a dialogue is truncated.", at_least=2, at_most=10_000
    )
    error_rate: float = dlx.option(
        0.3, "Probability that a spoken answer is misrecognized.", at_least=0, at_most=1
    )
    score_mean: float = dlx.option(
        1.0, "Mean logit of the recognition score; negated for a misrecognition.", at_least=0
    )
    score_spread: float = dlx.option(
        0.2, "Standard deviation of the logit of the recognition score.", at_least=0
    )
    discount: float = dlx.option(
        0.9, "Discount of the reward metric per turn after the first.", above=0, at_most=1
    )
    hangup_penalty: float = dlx.option(
        0.0,
        "Training penalty for a hang-up. The reward metric excludes it.",
        at_least=0,
        at_most=1e9,
    )

    @staticmethod
    def canonicalize_options(table: dict[str, Any]) -> dict[str, Any]:
        """Return `table` without the options that have no effect beside the others."""
        is_poisson = table["hangup"] == "poisson"
        is_unused = {
            "p_spread": is_poisson or "p" in table,
            "mean_tolerance": not is_poisson,
            # With a scale of 0, every seed yields the same user.
            "user": table["mean_tolerance" if is_poisson else "p_spread"] == 0,
        }
        return {name: value for name, value in table.items() if not is_unused.get(name)}

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        is_set = {
            "user": self.user is not None,
            "p": self.p is not None,
            "population": self.population,
        }
        user_keys = [key for key in is_set if is_set[key]]
        for key in user_keys[1:]:
            message = f'conflicts with "{user_keys[0]}", which also selects the user. Set only one.'
            yield dlx.Problem(key, message)
        if self.p is not None and self.hangup == "poisson":
            message = f'{self.p} has no effect with hangup = "poisson". Remove one of them.'
            yield dlx.Problem("p", message)
        if self.turn_limit <= self.slots:
            message = f"must be greater than slots ({self.slots}), got {self.turn_limit}."
            yield dlx.Problem("turn_limit", message)

    def sample_user(self, rng: random.Random) -> User:
        """Return a user of the `hangup` model, with its parameter sampled from `rng`."""
        if self.hangup == "poisson":
            return ThresholdUser(sample_poisson(self.mean_tolerance, rng))
        return BernoulliUser(sample_half_gaussian(self.p_spread, rng) if self.p is None else self.p)

    def build(self, context: dlx.Context) -> dlx.Simulator:
        if self.population:
            return SlotfillSimulator(self, None)
        user_seed = context.run.seed if self.user is None else self.user
        return SlotfillSimulator(self, self.sample_user(random.Random(user_seed)))


class SlotfillSimulator:
    """Starts dialogues with `user`, or with a newly sampled user each if `user` is None."""

    def __init__(self, options: Slotfill, user: User | None) -> None:
        self._options, self._user = options, user
        self.actions = [dlx.Action(name, name) for name in ACTION_NAMES]
        self.scripted_actions: list[dlx.Action] = []
        self.provenance = {
            "data": "generated slot-filling users",
            "user": str(user or "a new one for each dialogue"),
            "rules": RULES_VERSION,
        }

    def start(self, seeds: dlx.Seeds) -> DialogueBatch:
        return DialogueBatch(self._options, self._user, seeds)


class Dialogue:
    """One dialogue, in pure Python, which is faster than numpy at typical batch sizes."""

    def __init__(self, options: Slotfill, user: User | None, seed: int) -> None:
        self._options = options
        self._rng = random.Random(seed)
        self.user = user or options.sample_user(self._rng)
        self.form = Form(options.slots)
        self.is_slot_correct: tuple[bool, ...] = ()  # per filled slot; hidden from the system
        self.turn_count = 0
        self.last_action: int | None = None
        self.is_success = self.has_hung_up = self.is_done = False

    def step(self, action: int) -> tuple[float, bool, bool]:
        """Execute `action`, and return (reward, terminated, truncated)."""
        if self.is_done:
            raise ValueError(f"got action {action} for a finished dialogue. Restart it first.")
        if not 0 <= action < len(ACTION_NAMES):
            raise ValueError(f"action must be from 0 to {len(ACTION_NAMES) - 1}, got {action}.")
        self.turn_count += 1
        self.last_action = action
        if self.form.get_action_mask()[action]:  # A masked action only consumes the turn.
            self._apply_action(action)
        terminated = self.is_success or self.has_hung_up
        self.is_done = terminated or self.turn_count == self._options.turn_limit
        reward = SUCCESS_REWARD * self.is_success - self._options.hangup_penalty * self.has_hung_up
        return reward, terminated, self.is_done and not terminated

    def _apply_action(self, action: int) -> None:
        filled_count = len(self.is_slot_correct)
        if action == ASK_NEXT:
            self._fill_slot(filled_count, *self._sample_recognition())
        elif action == REPEAT_ORAL:
            self._fill_slot(filled_count - 1, *self._sample_recognition())
        elif action == REPEAT_NUMPAD:
            self.form = self.form._replace(keypad_requests=self.form.keypad_requests + 1)
            self.has_hung_up = self.user.should_hang_up(self.form.keypad_requests, self._rng)
            if not self.has_hung_up:
                self._fill_slot(filled_count - 1, is_correct=True, score=1.0)
        elif self.form.is_complete and all(self.is_slot_correct):
            self.is_success = True
        else:
            self.form, self.is_slot_correct = self.form._replace(scores=()), ()

    def _sample_recognition(self) -> tuple[bool, float]:
        """Return whether a spoken answer is recognized correctly, and its recognition score."""
        options = self._options
        is_correct = self._rng.random() >= options.error_rate
        mean = options.score_mean if is_correct else -options.score_mean
        logit = self._rng.gauss(mean, options.score_spread)
        return is_correct, (1 + math.tanh(logit / 2)) / 2  # the sigmoid, without overflow

    def _fill_slot(self, slot: int, is_correct: bool, score: float) -> None:
        slot_count, scores, keypad_requests = self.form
        self.form = Form(slot_count, (*scores[:slot], score), keypad_requests)
        self.is_slot_correct = (*self.is_slot_correct[:slot], is_correct)

    def compute_return(self) -> float:
        """Return the paper's score: the success reward, discounted per turn after the first."""
        return SUCCESS_REWARD * self.is_success * self._options.discount ** (self.turn_count - 1)


class DialogueBatch:
    def __init__(self, options: Slotfill, user: User | None, seeds: dlx.Seeds) -> None:
        self._options, self._user = options, user
        self._dialogues = [Dialogue(options, user, seed) for seed in seeds.tolist()]

    def _get_dialogues(self, batch_indices: dlx.Ints) -> list[Dialogue]:
        return [self._dialogues[index] for index in batch_indices.tolist()]

    def state(self, batch_indices: dlx.Ints) -> list[Form]:
        return [dialogue.form for dialogue in self._get_dialogues(batch_indices)]

    def legal(self, batch_indices: dlx.Ints) -> dlx.Bools:
        dialogues = self._get_dialogues(batch_indices)
        return np.array([dialogue.form.get_action_mask() for dialogue in dialogues])

    def step(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> dlx.Step:
        pairs = zip(self._get_dialogues(batch_indices), actions.tolist(), strict=True)
        steps = [dialogue.step(action) for dialogue, action in pairs]
        return dlx.Step._make(map(np.array, zip(*steps, strict=True)))

    def restart(self, batch_indices: dlx.Ints, seeds: dlx.Seeds) -> None:
        for index, seed in zip(batch_indices.tolist(), seeds.tolist(), strict=True):
            self._dialogues[index] = Dialogue(self._options, self._user, seed)

    def measures(self, batch_indices: dlx.Ints) -> Mapping[str, dlx.Floats]:
        dialogues = self._get_dialogues(batch_indices)
        return {
            "reward": np.array([dialogue.compute_return() for dialogue in dialogues]),
            "success": np.array([dialogue.is_success for dialogue in dialogues], dtype=float),
            "hangup": np.array([dialogue.has_hung_up for dialogue in dialogues], dtype=float),
        }

    def narrate(self, batch_index: int) -> list[str]:
        dialogue = self._dialogues[batch_index]
        if dialogue.last_action is None:
            return [f"user    {dialogue.user}"]
        lines = [
            f"system  {ACTION_NAMES[dialogue.last_action]}",
            f"user    {_format_user_response(dialogue)}",
        ]
        if dialogue.is_done:
            outcome = "success" if dialogue.is_success else "failure"
            lines.append(f"end     {outcome}, reward {dialogue.compute_return():.1f}")
        return lines


def _format_user_response(dialogue: Dialogue) -> str:
    if dialogue.has_hung_up:
        return "hangs up"
    if dialogue.last_action == SUMMARIZE_INFORM:
        return "agrees" if dialogue.is_success else "disagrees, and the slots are cleared"
    if not (scores := dialogue.form.scores):
        return "has nothing to repeat"
    recognition = "right" if dialogue.is_slot_correct[-1] else "misheard"
    return f"slot {len(scores)} is {recognition}, score {scores[-1]:.2f}"
