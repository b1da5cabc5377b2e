"""The interfaces of the NLU, DST and NLG stages, and of the simulators that support them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol, runtime_checkable

import dlx
from dlx_dialogue.acts import DialogueAct, Move, Reading, Reserved
from dlx_dialogue.constraints import Constraint
from dlx_dialogue.domain import Domain

BELIEF_STATE = "belief state"
"""The capability of a simulator whose states are belief states, for `needs` and `provides`."""

TURN_REWARD = -1.0
"""The benchmark's reward for each turn."""
SUCCESS_REWARD = 20.0
"""The benchmark's reward for a successful dialogue."""


class NluError(dlx.RunError):
    """An NLU cannot process one utterance, for example because its server timed out."""


class Nlu(Protocol):
    """Natural language understanding. It is stateless, since all conversations share it."""

    def __call__(self, text: str, last_move: Move, /) -> Sequence[Reading]:
        """Return up to `MAX_HYPOTHESES` hypotheses, whose confidences sum to at most 1.

        Args:
            text: the user's utterance.
            last_move: the system act that `text` responds to.

        Raises:
            NluError: the turn fails. The conversation tells the user, and keeps its state.
        """


class Nlg(Protocol):
    """Natural language generation. It is stateless, since all conversations share it."""

    def __call__(self, move: Move, /) -> str:
        """Return the system's utterance.

        Args:
            move: the system act to realize.
        """


class NluOptions(Protocol):
    """The options of a component of the kind `understanding`."""

    def build(self, domain: Domain) -> Nlu:
        """Build the NLU.

        Args:
            domain: the domain whose slots and values it recognizes.
        """


class NlgOptions(Protocol):
    """The options of a component of the kind `wording`."""

    def build(self, domain: Domain) -> Nlg:
        """Build the NLG.

        Args:
            domain: the domain whose entities it describes.
        """


class DialogueStateTracker(Protocol):
    """The system side of one dialogue: belief tracking, action masks and act generation."""

    @property
    def state(self) -> Any:
        """The state that encoders and policies read, as a batch of one dialogue."""

    @property
    def action_mask(self) -> dlx.Bools:
        """The [A] filtered action mask from the latest `update_state`. It is never empty."""

    @property
    def filter_mask(self) -> dlx.Bools:
        """The mask of the filters alone, with the scripted actions, for an unmasked policy."""

    @property
    def last_system_act(self) -> DialogueAct:
        """The latest system act, which is initially `hello()`."""

    @property
    def last_move(self) -> Move:
        """The latest system act as one of `SYSTEM_ACT_TYPES`, with the row under discussion."""

    def update_state(self, hypotheses: Sequence[tuple[DialogueAct, float]], /) -> dlx.Bools:
        """Track one user turn, and return the [A] action mask.

        An item can constrain any column, with values that the table lacks. It is merged with the
        constraints in force. An item without a value is a request, in an act of any type. An act
        with `sort`, `relative` or `count` leaves only an action that searches the table.

        Args:
            hypotheses: up to `MAX_HYPOTHESES` pairs of user act and confidence. The confidences
                are non-negative and sum to at most 1.

        Raises:
            dlx.InputError: a confidence, act type, slot or constraint is invalid, or an act names
                an entity that the table lacks. The state is unchanged.
        """

    def generate_system_act(self, action: int, /, row: int | None = None) -> DialogueAct:
        """Execute an action, and return the resulting system act.

        An offer or an answer is `inform(name=X, ...)`. If no entity matches, the act is
        `inform(name=none, ...)` with the constraints. If all matches have been offered, it also
        has a negated item for each of their names.

        Args:
            action: an index into the simulator's actions, followed by its scripted actions.
            row: the entity of an action that offers or answers, in place of the tracker's choice.
        """

    def set_context(self, move: Move, /, offered_rows: Sequence[int] = ()) -> None:
        """Replace the latest system act, so that the next user turn is read as a response to it.

        Args:
            move: the act that the user has heard. Its row becomes the entity under discussion. It
                may have no items, or slots and values that the table lacks.
            offered_rows: further rows that the act presents, which are no longer alternatives.
        """

    def get_constraints(self) -> list[Constraint]:
        """Return the constraints in force, with `any` for `dontcare` and without an entity name."""

    def remove_constraints(self, slot: str, /) -> None:
        """Forget a slot's constraints, so that the system can ask about it again.

        Args:
            slot: any column in use.
        """

    def get_beliefs(self) -> dict[str, dict[str | Reserved, float]]:
        """Return the non-zero probabilities by slot and value, in descending order per slot.

        A constraint other than a plain equality appears as its text, unless it is on the name slot.
        """

    def save(self) -> dict[str, Any]:
        """Return the complete state as JSON data. Its key `"seed"` has the tracker's seed."""

    def restore(self, saved: Any, /) -> None:
        """Replace the state.

        Args:
            saved: a value that `save` returned.

        Raises:
            dlx.InputError: `saved` is corrupt, belongs to another tracker, or refers to a slot or
                an entity that the table lacks. The state is unchanged.
        """


@runtime_checkable
class DeployableSimulator(Protocol):
    """A simulator whose system side can also serve a real user.

    Its optional attributes `turn_reward` and `success_reward` give the rewards in the log of a
    conversation. They default to `TURN_REWARD` and `SUCCESS_REWARD`.
    """

    @property
    def domain(self) -> Domain:
        """The domain that is simulated."""

    @property
    def typical_confidence(self) -> float:
        """The typical confidence of the top hypothesis in training, or 1 without input errors."""

    def create_tracker(self, seed: int = 0) -> DialogueStateTracker:
        """Create the tracker of a new dialogue, configured as in training and with filters.

        Args:
            seed: the seed of the tracker's random choices, such as which entity to offer.
        """


class DomainProvider(Protocol):
    """The options of a simulator with built-in domains, which `dlx domain show` can describe.

    Attributes:
        builtin_domains: the lower-case names that the option `domain` accepts.
    """

    builtin_domains: ClassVar[Sequence[str]]

    def __init__(self, *, domain: str, data: Path | None) -> None:
        """Select a domain.

        Args:
            domain: one of `builtin_domains`.
            data: the directory of the domain's original data files, if any.
        """

    def load_domain(self) -> Domain:
        """Load the selected domain without building the simulator."""
