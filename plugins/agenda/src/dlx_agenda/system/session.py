"""The system side of one dialogue with a real user."""

import copy
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dlx
from dlx_agenda.act_codec import ActCodec, validate_confidences
from dlx_agenda.common import actions, acts
from dlx_agenda.common.acts import NBestList
from dlx_agenda.common.database import Database, get_cell
from dlx_agenda.common.jit import Array, jit_entry_point
from dlx_agenda.common.rng import Rng, seed_rng
from dlx_agenda.common.schema import Schema
from dlx_agenda.compiled_domain import CompiledDomain
from dlx_agenda.system import context, saved_state
from dlx_agenda.system.act_encoder import ActEncoder
from dlx_agenda.system.act_generation import generate_act_for_row, generate_system_act
from dlx_agenda.system.action_filters import ActionFilter, intersect_masks
from dlx_agenda.system.action_mask import MaskConfig, write_action_mask
from dlx_agenda.system.belief_state import BeliefState, DialogueState
from dlx_agenda.system.filter_rules import record_turn_context
from dlx_agenda.system.tracker import Evidence, reset_state, update_belief_state
from dlx_dialogue import Constraint, DialogueAct, Move, Reserved


class SystemSession:
    """A `DialogueStateTracker` with the simulator's tracker, action masks and act generation.

    The protocol documents its methods.

    Args:
        compiled_domain: The domain, which any number of sessions can share.
        masks: Whether action masks are enabled.
        early_bye: Whether `bye` is always legal if masks are disabled.
        seed: The seed of the random choices in act generation.
        action_filters: The filters, in descending order of priority.
        is_deployed: Whether a slot without a value is a request in an act of any type.
    """

    def __init__(
        self,
        compiled_domain: CompiledDomain,
        *,
        masks: bool = True,
        early_bye: bool = True,
        seed: int = 0,
        action_filters: Sequence[ActionFilter] = (),
        is_deployed: bool = False,
    ) -> None:
        self._shared_domain, self._domain = compiled_domain, compiled_domain.domain
        self._filters, self._is_deployed = action_filters, is_deployed
        summary_names = (action.name for action in compiled_domain.actions)
        self._action_names = [*summary_names, *actions.SCRIPTED_ACTIONS]
        self._mask_configs = MaskConfig.create_array()
        self._mask_configs[0].enabled, self._mask_configs[0].early_bye = masks, early_bye
        self._reset_dialogue(seed)

    def _reset_dialogue(self, seed: int) -> None:
        """Start a new dialogue from `seed`, in newly allocated records."""
        self._compiled = compiled = self._shared_domain.fork()
        self._codec, self._encoder = ActCodec(compiled), ActEncoder(compiled)
        states = DialogueState.create_array()
        self._record, self._schema = states[0], compiled.schemas[0]
        self._schema.is_deployed = self._is_deployed
        self.state = BeliefState(compiled, states, np.zeros(1, dtype=np.int64))
        self.action_mask: dlx.Bools = np.zeros(len(compiled.actions), dtype=bool)
        self._filter_masks: list[dlx.Bools] = []  # [filters][1, A]
        self.last_move = Move(DialogueAct("hello"))
        self._discussed_row: int | None = None  # unlike `last_move.row`, it cannot be replaced
        self._seed, self._rngs = int(seed), Rng.create_array()
        self._log = saved_state.EventLog(compiled, self._action_names)
        self._constraints: list[Constraint] = []
        signed_seed = (self._seed + 2**63) % 2**64 - 2**63
        _start_dialogue(compiled.schemas, states, self._rngs, signed_seed)

    @property
    def filter_mask(self) -> dlx.Bools:
        action_count = len(self._action_names)
        masks = self._filter_masks or [np.ones((1, action_count), dtype=bool)]
        return intersect_masks(masks, action_count).ravel()

    @property
    def last_system_act(self) -> DialogueAct:
        return self._codec.decode_system_act(self._record.system_act)

    def update_state(self, hypotheses: Sequence[tuple[DialogueAct, float]]) -> dlx.Bools:
        scores = [float(score) for _, score in hypotheses]
        validate_confidences(scores)
        n_best_lists, in_force = NBestList.create_array(), self._constraints
        n_best = n_best_lists[0]
        n_best.count = len(hypotheses)
        for index, (act, _) in enumerate(hypotheses):
            self._encoder.encode_user_act(act, in_force, n_best.acts[index])
            n_best.scores[index] = scores[index]
        benchmark_mask = np.zeros(len(self._compiled.actions), dtype=bool)
        _track_turn(
            self._compiled.schemas,
            self._compiled.database,
            self.state.dialogue_states,
            n_best_lists,
            Evidence.create_array(),
            self._mask_configs,
            bool(self._filters),
            benchmark_mask,
        )
        self._record.context.requests_results = any(
            score > 0.5 and (act.sort or act.relative or act.count) for act, score in hypotheses
        )
        masks = self._filter_masks = [get_mask(self.state) for get_mask in self._filters]
        action_masks = intersect_masks([*masks, benchmark_mask[None]], len(benchmark_mask))
        self.action_mask = action_masks.ravel()
        self._discussed_row, self._constraints = self.last_move.row, self._decode_constraints()
        self._log.add_user_turn(hypotheses)
        return self.action_mask

    def generate_system_act(self, action: int, row: int | None = None) -> DialogueAct:
        compiled, states, _ = self.state
        action, count = operator.index(action), len(self._action_names)
        if not 0 <= action < count:
            raise dlx.InputError(f"there is no action {action}. Give one from 0 to {count - 1}.")
        action_type = actions.get_action_type(self._schema, action)
        if row is None or not (actions.is_search(action_type) or actions.is_answer(action_type)):
            forced_row = -1
        else:
            forced_row = self._validate_row(row)
            context.focus_row(self.state, forced_row)
        _execute_action(compiled.schemas, compiled.database, states, action, forced_row, self._rngs)
        if action_type != actions.REPEAT:
            self.last_move = self._codec.decode_move(
                self._record.system_act,
                self.last_move.row,
                is_answer=actions.is_answer(action_type),
            )
        self._log.add_action(action, self.last_move, is_row_forced=forced_row >= 0)
        return self.last_system_act

    def set_context(self, move: Move, offered_rows: Sequence[int] = ()) -> None:
        rows = [self._validate_row(row) for row in offered_rows]
        row = self._discussed_row if move.row is None else self._validate_row(move.row)
        context.write_move(self.state, move, self._constraints)
        name_slot, offered_names = self._schema.name_slot, self._record.offered_names
        for offered_row in rows:
            name = get_cell(self._compiled.database, offered_row, name_slot)
            if not acts.has_item(offered_names, item := acts.pack_item(name_slot, name)):
                acts.append_item(offered_names, item)
        self.last_move = Move(move.act, row)
        self._log.add_context(move, rows)

    def get_constraints(self) -> list[Constraint]:
        return [*self._constraints]

    def remove_constraints(self, slot: str) -> None:
        compiled, states, _ = self.state
        context.clear_slot(compiled.schemas, states, self._encoder.get_slot_index(slot))
        if slot == self._domain.name:
            context.clear_slot(compiled.schemas, states, acts.NOT_NAME)
        self._constraints = self._decode_constraints()
        self._log.add_removal(slot)

    def get_beliefs(self) -> dict[str, dict[str | Reserved, float]]:
        distribution = self._record.beliefs
        probabilities = distribution.probabilities
        beliefs: dict[str, dict[str | Reserved, float]] = {}
        for index in sorted(range(distribution.count), key=lambda index: -probabilities[index]):
            entry = int(distribution.entries[index])
            if probabilities[index] > 0 and acts.get_slot(entry) != acts.NOT_NAME:
                items = self._codec.decode_item(entry)
                value = items[0].value
                if len(items) > 1 or not isinstance(value, str | Reserved):
                    value = ", ".join(map(str, items))
                beliefs.setdefault(str(items[0].slot), {})[value] = float(probabilities[index])
        return beliefs

    def save(self) -> dict[str, Any]:
        return {
            "format": saved_state.SAVED_FORMAT.version,
            "tracker": self._get_tracker_name(),
            "seed": self._seed,
            "events": list(self._log.events),
        }

    def restore(self, saved: Any) -> None:
        # A replay cannot produce a state that is unreachable in a dialogue, whatever the input.
        restored = copy.copy(self)
        try:
            saved = saved_state.SAVED_FORMAT.migrate(dict(saved), "the tracker state")
            if saved["tracker"] != (expected := self._get_tracker_name()):
                raise dlx.InputError(f"its tracker is {saved['tracker']!r}; expected {expected!r}.")
            restored._reset_dialogue(saved["seed"])
            for event in saved["events"]:
                restored._log.replay_event(event, restored)
        except dlx.InputError as error:
            raise dlx.InputError(f"cannot restore the conversation: {error}") from error
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
            raise dlx.InputError(
                f"cannot restore the conversation: it is corrupt ({error!r}). Start a new one."
            ) from error
        vars(self).update(vars(restored))

    def _get_tracker_name(self) -> str:
        return "corrected" if self._compiled.rules.corrected_tracker else "benchmark"

    def _validate_row(self, row: int) -> int:
        """Return `row` as an integer, or raise InputError if the table lacks it."""
        row, count = operator.index(row), self._domain.row_count
        if not 0 <= row < count:
            raise dlx.InputError(f"there is no row {row}. Give one from 0 to {count - 1}.")
        return row

    def _decode_constraints(self) -> list[Constraint]:
        items = self._codec.decode_items(self._record.accepted)
        return [constraint for item in items if (constraint := item.to_constraint())]


@jit_entry_point()
def _start_dialogue(
    schemas: Array[Schema], states: Array[DialogueState], rngs: Array[Rng], seed: int
) -> None:
    seed_rng(rngs[0], seed, 0)
    reset_state(states[0], schemas[0])


@jit_entry_point()
def _track_turn(
    schemas: Array[Schema],
    database: Database,
    states: Array[DialogueState],
    n_best_lists: Array[NBestList],
    evidence: Array[Evidence],
    mask_configs: Array[MaskConfig],
    has_filters: bool,
    action_mask: NDArray[np.bool_],  # [A]
) -> None:
    """Update `states[0]` from `n_best_lists[0]`, and write its unfiltered `action_mask`."""
    update_belief_state(states[0], schemas[0], n_best_lists[0], evidence[0])
    write_action_mask(states[0], schemas[0], database, mask_configs[0], action_mask)
    if has_filters:
        record_turn_context(states[0], schemas[0], n_best_lists[0])


@jit_entry_point()
def _execute_action(
    schemas: Array[Schema],
    database: Database,
    states: Array[DialogueState],
    action: int,
    row: int,
    rngs: Array[Rng],
) -> None:
    """Write the system act for `action` to `states[0]`, about `row` unless it is -1."""
    if row >= 0:
        generate_act_for_row(states[0], schemas[0], database, action, row, rngs[0])
    else:
        generate_system_act(states[0], schemas[0], database, action, rngs[0])
