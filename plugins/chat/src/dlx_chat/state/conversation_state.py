"""Everything that one dialogue accumulates, and the updates that keep its parts consistent."""

from collections.abc import Sequence
from typing import Any

import attrs

import dlx
from dlx_chat.acts.user_acts import UserActResolver, UserTurn, add_null_hypothesis
from dlx_chat.state.history import DialogueHistory
from dlx_chat.state.policy_state import PolicyState
from dlx_chat.state.record import DialogueRecord
from dlx_chat.state.saved_state import CONVERSATION_FORMAT, deserialize_history, serialize_history
from dlx_chat.table import find_named_rows
from dlx_dialogue import Constraint, DeployableSimulator, Grounding, Move, Reading, compute_row_mask


class ConversationState:
    """The state of a dialogue that has just started.

    Args:
        simulator: provides the domain and the tracker.
        policy_state: the policy's id and memory for the dialogue.
        seed: the seed of the tracker, and of the order of unconstrained results.
    """

    def __init__(
        self, simulator: DeployableSimulator, policy_state: PolicyState, seed: int
    ) -> None:
        self._simulator, self._domain = simulator, simulator.domain
        self.policy_state, self.seed = policy_state, seed
        self.tracker = simulator.create_tracker(seed)
        self.history, self.record = DialogueHistory(), DialogueRecord(simulator, seed)

    def get_constraints(self) -> list[Constraint]:
        """Return the tracker's constraints, and the bounds of relative requests."""
        bounds = self.history.bounds
        overridden = [Constraint(bound.slot, "any") for bound in bounds]
        return [*(c for c in self.tracker.get_constraints() if c not in overridden), *bounds]

    def track_hypotheses(self, hypotheses: Sequence[Reading]) -> None:
        """Pass `hypotheses` to the tracker unchanged, and record them."""
        self.tracker.update_state(hypotheses)
        self.record.current_turn.hypotheses = hypotheses

    def apply_user_turn(self, hypotheses: Sequence[Reading]) -> UserTurn:
        """Update the tracker, the sort keys and the bounds, and return the top hypothesis."""
        tracker, history, domain = self.tracker, self.history, self._domain
        resolver = UserActResolver(domain, history, tracker.get_constraints())
        turns = [resolver.resolve_act(act) for act, _ in hypotheses]
        tracked = [
            Reading(resolver.build_tracked_act(turn), confidence)
            for turn, (_, confidence) in zip(turns, hypotheses, strict=True)
        ]
        turn = turns[0]
        for slot in dict.fromkeys(constraint.slot for constraint in turn.dropped):
            tracker.remove_constraints(slot)
            self.record.current_turn.removed_slots += (slot,)
        self.track_hypotheses(add_null_hypothesis(tracked))

        if turn.act.sort and not turn.rows:
            history.sort, history.bounds = turn.act.sort, ()
        history.sort = tuple(key for key in history.sort if key.slot not in turn.act.removed)
        slots = {constraint.slot for constraint in (*turn.constraints, *turn.bounds)}
        kept_bounds = tuple(bound for bound in history.bounds if bound.slot not in slots)
        history.bounds = (*kept_bounds, *turn.bounds)
        # An earlier relative request lapses once it would prevent a match.
        if kept_bounds and not compute_row_mask(domain, self.get_constraints()).any():
            history.bounds = tuple(turn.bounds)
        return turn

    def ground_move(self, move: Move, *, is_generated: bool = False) -> None:
        """Make `move` the tracker's latest system act, in place of any that it has generated."""
        self.tracker.set_context(move, move.rows)
        self.record.current_turn.grounding = Grounding(move.row, move.rows, is_generated)

    def record_move(self, move: Move, *, is_going_back: bool = False) -> None:
        """End the turn with the system's `move`. `is_going_back` is as for `DialogueHistory`."""
        self.history.record_move(move, is_going_back=is_going_back)
        self.history.has_ended = move.act.type == "bye"
        self.record.finish_turn(move.act, self.tracker.action_mask)

    def update_pending_slots(self, turn: UserTurn, move: Move) -> None:
        """Keep the requested slots of `turn` for the next offer, unless `move` answers them."""
        history = self.history
        if move.act.type in ("offer", "answer"):
            history.pending_slots = ()
        elif turn.has_referent and not turn.unknown_names:
            history.pending_slots = tuple(
                dict.fromkeys(history.pending_slots + turn.requested_slots)
            )

    def set_context(self, move: Move) -> None:
        """Make `move` the system's previous turn."""
        domain = self._domain
        slots = [item.slot for item in move.act.items if item.slot not in domain.columns]
        if slots or any(row not in range(domain.row_count) for row in move.presented_rows):
            raise dlx.InputError(
                f"context has {move.act} with row = {move.row}. Its slots must be among "
                f"{', '.join(domain.columns)}, and its row None or below {domain.row_count}."
            )
        if move.row is None and move.act.type in ("offer", "answer"):
            names = [str(item.value) for item in move.act.items if item.slot == domain.name]
            rows = [row for name in names[:1] for row in find_named_rows(domain, name)]
            move = attrs.evolve(move, row=rows[0] if rows else None)
        self.tracker.set_context(move, move.rows)
        self.history.record_move(move)
        self.history.has_ended, self.record.current_turn.context = False, move

    def save(self) -> dict[str, Any]:
        """Return the complete state as JSON-serializable data."""
        return {
            "format": CONVERSATION_FORMAT.version,
            "tracker": self.tracker.save(),
            **serialize_history(self.history, self._domain),
            "policy": self.policy_state.save(),
            "log": self.record.save(),
        }

    def restore(self, saved: Any) -> None:
        """Read a result of `save` into a new state. After `dlx.InputError`, discard the state."""
        try:
            document = CONVERSATION_FORMAT.migrate(saved, "the saved conversation")
            self.history = deserialize_history(document, self._simulator)
            self.tracker.restore(document["tracker"])
            self.seed = int(document["tracker"]["seed"])
            self.policy_state.restore(document.get("policy", {"is_first": False, "memory": None}))
            self.record = DialogueRecord(self._simulator, self.seed)
            self.record.restore(document.get("log"))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise dlx.InputError(
                f"cannot restore the conversation: it is corrupt ({error!r}). Start a new one."
            ) from error
