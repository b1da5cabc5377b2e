"""The protocols of the core's component kinds. Every call is batched over dialogues.

In shapes, D counts dialogues, A actions, F features and B sampled transitions.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import attrs
import numpy as np

from dlx.array_types import Bools, Floats, Ints, Seeds, StateDict
from dlx.experience.transitions import Rollout, Transitions
from dlx.spaces import Action, Layout

DEFAULT_MAX_BATCH_SIZE = 500

GREEDY_SELECTION = "greedy selection"
"""Provided by a selector that never explores, and needed by a policy that samples in `scores`."""


class _StepTuple(NamedTuple):
    reward: Floats  # [D] the training reward
    ended: Bools  # [D] terminated: no further reward is possible
    cut_off: Bools  # [D] truncated: learners bootstrap from the last state


class Step(_StepTuple):
    """The result of one action in each of D dialogues. It unpacks to its first three fields.

    Attributes:
        ends_turn: [D] whether the action completes a system turn, for a simulator whose turns
            take several steps. None means that every step is a turn.
    """

    ends_turn: Bools | None = None

    def __new__(
        cls, reward: Floats, ended: Bools, cut_off: Bools, ends_turn: Bools | None = None
    ) -> Self:
        step = tuple.__new__(cls, (reward, ended, cut_off))
        step.ends_turn = ends_turn
        return step

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**{**self._asdict(), "ends_turn": self.ends_turn, **changes})


class Dialogues(Protocol):
    """A batch of dialogues. `batch_indices` selects D of them by position.

    A finished dialogue is not stepped again, but its state and action mask are still read. If the
    batch has a `close` method, it is called after the rollout.
    """

    def state(self, batch_indices: Ints, /) -> Any:
        """Return what a deployed system could observe. It must stay valid until the next step."""

    def legal(self, batch_indices: Ints, /) -> Bools:
        """Return the [D, A] action mask as a new array, with at least one True per dialogue."""

    def step(self, batch_indices: Ints, actions: Ints, /) -> Step:
        """Execute [D] `actions` and the users' responses. A masked action must not raise."""

    def restart(self, batch_indices: Ints, seeds: Seeds, /) -> None:
        """Replace these dialogues with those that `Simulator.start` creates from [D] `seeds`."""

    def measures(self, batch_indices: Ints, /) -> Mapping[str, Floats]:
        """Return [D] metrics of finished dialogues: `reward`, usually `success`, and any others."""


def close_dialogues(dialogues: Dialogues) -> None:
    """Call the optional `close` method of `dialogues`."""
    if hasattr(dialogues, "close"):
        dialogues.close()


@runtime_checkable
class Renderable(Protocol):
    """Dialogues that `dlx eval --show` can print."""

    def narrate(self, batch_index: int, /) -> Sequence[str]:
        """Return transcript lines for the latest start or step of dialogue `batch_index`."""


class Simulator(Protocol):
    """A task: its users, actions and rewards. It keeps no state between rollouts.

    If each dialogue is costly to hold, set `max_batch_size` to limit evaluation batches, which
    otherwise have up to 500 dialogues.
    """

    @property
    def actions(self) -> Sequence[Action]:
        """The learner's actions. An action is passed as its index in this sequence."""

    @property
    def scripted_actions(self) -> Sequence[Action]:
        """Additional actions, indexed after `actions`, that only an unmasked policy may take."""

    @property
    def provenance(self) -> Mapping[str, str]:
        """What results depend on besides the spec: `data`, its `hash` and the `rules` version."""

    def start(self, seeds: Seeds, /) -> Dialogues:
        """Start one dialogue per seed. A dialogue depends only on its seed and its actions."""


def get_max_batch_size(simulator: Simulator) -> int:
    """Return the maximum number of dialogues in an evaluation batch of `simulator`."""
    return getattr(simulator, "max_batch_size", DEFAULT_MAX_BATCH_SIZE)


class Encoder(Protocol):
    """A pure function from a simulator's state to features."""

    @property
    def layout(self) -> Layout:
        """The blocks of the F features."""

    def encode(self, state: Any, /) -> Floats:
        """Return the [D, F] float32 features of `state` as a new array."""


@attrs.frozen(kw_only=True)
class Progress:
    """The number of training dialogues and steps so far."""

    dialogues: int = 0
    steps: int = 0
    total_dialogues: int

    @property
    def fraction(self) -> float:
        """The completed fraction of the training dialogues, from 0 to 1."""
        return self.dialogues / max(self.total_dialogues, 1)

    def to_json(self) -> dict[str, int]:
        """Return the counts by field name."""
        return {
            "dialogues": self.dialogues,
            "steps": self.steps,
            "total_dialogues": self.total_dialogues,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, int]) -> Self:
        """Return the progress that `to_json` converted to `data`."""
        return cls(
            dialogues=data["dialogues"],
            steps=data["steps"],
            total_dialogues=data["total_dialogues"],
        )


@attrs.frozen(kw_only=True)
class Turn:
    """The input of a policy and a selector: D dialogues that need an action.

    Attributes:
        dialogue_ids: [D] distinct identifiers, each constant during its dialogue. In a rollout
            they are the dialogues' indices, as in `Transitions.dialogue_ids`.
        is_first: [D] whether this is the policy's first action in the dialogue.
        memory: where a recurrent policy stores one float32 array per dialogue id. The caller
            keeps an entry until its dialogue ends, also across a conversation's save and restore.
    """

    state: Any  # from `Dialogues.state`
    legal: Bools  # [D, A] the action mask
    exploring: bool  # False in evaluation
    progress: Progress  # of training so far
    encoder: Encoder | None  # computes `features`
    dialogue_ids: Ints = attrs.Factory(lambda turn: np.arange(len(turn.legal)), takes_self=True)
    is_first: Bools = attrs.Factory(lambda turn: np.ones(len(turn.legal), bool), takes_self=True)
    memory: dict[int, Floats] = attrs.Factory(dict)

    @functools.cached_property
    def features(self) -> Floats:
        """[D, F] features, encoded on first access so that rule-based policies skip the cost."""
        if self.encoder is None:
            raise TypeError('Options that read features must declare needs = ("encoder",).')
        return self.encoder.encode(self.state)


class Policy(Protocol):
    """Scores actions.

    A policy that sets `unmasked = True` ignores action masks, and also scores scripted actions.
    One that sets `reads_only_features = True` uses neither `turn.state` nor any memory, so a server
    can score the turns of separate conversations together.
    """

    def scores(self, turn: Turn, /) -> Floats:
        """Return [D, A] scores for `turn`. Evaluation takes the legal action with the highest."""


@runtime_checkable
class Learner(Policy, Protocol):
    """A trainable policy."""

    def learn(self, transitions: Transitions, progress: Progress, /) -> None:
        """Update from the `transitions` of complete dialogues, which `progress` already counts."""


@runtime_checkable
class MetricLearner(Learner, Protocol):
    """A learner that also reads the simulator's metrics, such as a cost."""

    def observe_metrics(self, metrics: Mapping[str, Floats], /) -> None:
        """Receive the [D] `metrics` of the dialogues that `learn` is given next, in their order."""


@runtime_checkable
class UpdateCounter(Protocol):
    """A learner whose results state how many updates it has made."""

    @property
    def update_count(self) -> int:
        """The number of updates so far."""

    def explain_missing_updates(self, progress: Progress, /) -> str:
        """Return a sentence that names the option that allowed no update within `progress`."""


class Selector(Protocol):
    """Selects actions from scores during training."""

    def __call__(self, scores: Floats, turn: Turn, /) -> Ints:
        """Return [D] actions that `turn.legal` allows, given [D, A] `scores`."""


class ExperienceSource(Protocol):
    """Supplies a trainer with rollouts."""

    def collect_rollout(self, dialogue_count: int, progress: Progress, /) -> Rollout:
        """Return the next `dialogue_count` dialogues.

        The position in the source follows from `progress`, so it needs no checkpoint of its own.
        """


class Sample(NamedTuple):
    """B transitions sampled from a replay buffer."""

    transitions: Transitions
    weights: Floats  # [B] float32 importance-sampling weights for the losses
    indices: Ints  # [B] to pass to `Replay.update`


class Replay(Protocol):
    """A replay buffer."""

    def __len__(self) -> int:
        """Return the number of stored transitions."""

    def add(self, transitions: Transitions, /) -> None:
        """Store the N `transitions` of a rollout."""

    def sample(self, size: int, /) -> Sample:
        """Return B = `size` stored transitions, with positive weights."""

    def update(self, indices: Ints, errors: Floats, /) -> None:
        """Update the priorities at `indices` from `errors`, the [B] absolute TD errors."""


@runtime_checkable
class Stateful(Protocol):
    """A component with state to checkpoint, at any depth if it is built with `Context.build`.

    The core saves `context.rng`. A finished run keeps only the states within the policy and the
    encoder, without their key `"training"`, which is for what inference does not need.
    """

    def save(self) -> StateDict:
        """Return all state that training changes."""

    def restore(self, state: StateDict, /) -> None:
        """Load a `state` from `save`, which may lack the key "training"."""


def best_legal(scores: Floats, turn: Turn) -> Ints:
    """Return the [D] greedy actions under the action mask. A tie goes to the lowest index.

    Args:
        scores: [D, A] action scores.
        turn: supplies the mask, `turn.legal`.
    """
    actions: Ints = np.where(turn.legal, scores, -np.inf).argmax(axis=1)
    return actions
