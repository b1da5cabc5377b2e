"""The turn loop of a task in which plugins replace the user, the channel or the goal tracker.

The compiled loop runs all other stages, on the same records, so no rule is repeated here.
"""

import contextlib
import heapq
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

import dlx
from dlx_agenda import turn_loop
from dlx_agenda.act_codec import validate_confidences
from dlx_agenda.common import actions as action_types
from dlx_agenda.common import acts
from dlx_agenda.compiled_domain import CompiledDomain
from dlx_agenda.logs.codec import LogCodec
from dlx_agenda.system.belief_state import MAX_MENTIONS
from dlx_agenda.variations import Variations
from dlx_dialogue import DialogueAct, Item, Move, Reading, Reserved, SlotBeliefs

PART_NAMES = ("user", "channel", "goal_tracker")
"""Their order selects their random number streams."""


@attrs.define
class _Dialogue:
    """The records of one dialogue, and its parts by name, which are created on first use."""

    simulation: Any
    state: Any
    move: Move
    parts: dict[str, Any] = attrs.Factory(dict)


class PluginStages:
    """Alternates between the compiled stages of a turn and the plugins' parts.

    Args:
        compiled: The domain with the simulated user's constraints.
        variations: The factories of the parts.
        batch: The records of the dialogues.
        run_stages: Runs the compiled loop, given batch indices, actions and stage flags.
    """

    def __init__(
        self,
        compiled: CompiledDomain,
        variations: Variations,
        batch: turn_loop.Batch,
        run_stages: Callable[[dlx.Ints, dlx.Ints, int], None],
    ) -> None:
        self._compiled, self._codec, self._variations = compiled, LogCodec(compiled), variations
        self._batch, self._run_stages = batch, run_stages
        self._dialogues: dict[int, _Dialogue] = {}  # by batch index

    def advance_dialogues(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> None:
        """Run a whole turn at [D] `batch_indices`, with [D] `actions`."""
        has_user = self._variations.user is not None
        self._run_stages(batch_indices, actions, turn_loop.ACT_STAGE | turn_loop.BYE_STAGE)
        self.read_moves(batch_indices, actions)
        if has_user:
            for dialogue in self._select_dialogues(batch_indices):
                self._generate_user_act(dialogue)
            self._run_stages(batch_indices, actions, turn_loop.LIMIT_STAGE)
            for dialogue in self._select_dialogues(batch_indices, ended=True):
                user = self._get_part(dialogue, "user")
                dialogue.simulation["success"] = bool(user.is_goal_satisfied())
        else:
            stages = turn_loop.USER_STAGE | turn_loop.LIMIT_STAGE | turn_loop.SUCCESS_STAGE
            self._run_stages(batch_indices, actions, stages)
        self._run_stages(batch_indices, actions, turn_loop.REWARD_STAGE)
        if self._variations.channel:
            for dialogue in self._select_dialogues(batch_indices):
                self._sample_hypotheses(dialogue)
        else:
            self._run_stages(batch_indices, actions, turn_loop.CHANNEL_STAGE)
        self.track_hypotheses(batch_indices, actions)

    def read_moves(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> None:
        """Decode the system acts that [D] `actions` have generated at [D] `batch_indices`."""
        simulations, states, _, _ = self._batch
        for index, action in zip(batch_indices.tolist(), actions.tolist(), strict=True):
            if action == turn_loop.START:
                greeting = Move(DialogueAct("hello"))
                self._dialogues[index] = _Dialogue(simulations[index], states[index], greeting)
                continue
            action_type = action_types.get_action_type(self._compiled.schemas[0], action)
            if action_type != action_types.REPEAT:
                dialogue, is_answer = self._dialogues[index], action_types.is_answer(action_type)
                dialogue.move = self._codec.decode_move(
                    dialogue.state.system_act, dialogue.move.row, is_answer=is_answer
                )

    def track_hypotheses(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> None:
        """Update the beliefs and the masks at [D] `batch_indices`, after [D] `actions`."""
        stages = turn_loop.TRACKER_STAGE
        if self._variations.goal_tracker:
            self._run_stages(batch_indices, actions, stages)
            for dialogue in self._select_dialogues(batch_indices):
                self._update_beliefs(dialogue)
            stages = turn_loop.RANKING_STAGE
        self._run_stages(batch_indices, actions, stages | turn_loop.MASK_STAGE)

    def format_goal(self, batch_index: int) -> str | None:
        """Return the goal of a plugin's user at `batch_index`, or None for the built-in user."""
        if self._variations.user is None:
            return None
        return str(getattr(self._get_part(self._dialogues[batch_index], "user"), "goal", "unknown"))

    def _select_dialogues(self, batch_indices: dlx.Ints, *, ended: bool = False) -> list[_Dialogue]:
        dialogues = (self._dialogues[index] for index in batch_indices.tolist())
        return [dialogue for dialogue in dialogues if dialogue.simulation["ended"] == ended]

    def _get_part(self, dialogue: _Dialogue, name: str) -> Any:
        if name not in dialogue.parts:
            seed = int(dialogue.simulation["seed"]) % 2**64
            rng = np.random.default_rng([PART_NAMES.index(name), seed])
            dialogue.parts[name] = getattr(self._variations, name)(self._compiled.domain, rng)
        return dialogue.parts[name]

    def _generate_user_act(self, dialogue: _Dialogue) -> None:
        act = self._get_part(dialogue, "user").generate_act(dialogue.move)
        with _report_invalid_output("user", act):
            self._codec.encode_user_act(act, dialogue.simulation["user"]["user_act"])
            # The compiled channel has no confusion sets for these items.
            if any(item.negated or (item.slot is None and act.items[1:]) for item in act.items):
                raise dlx.InputError(
                    f"{act} has a negated item, or one without a slot beside others. Remove it."
                )

    def _sample_hypotheses(self, dialogue: _Dialogue) -> None:
        act = self._codec.decode_user_act(dialogue.simulation["user"]["user_act"])
        output = self._get_part(dialogue, "channel").sample_hypotheses(act)
        with _report_invalid_output("channel", output):
            if not (hypotheses := [Reading(each, float(score)) for each, score in output]):
                raise dlx.InputError("the n-best list is empty. Return null() for no hypothesis.")
            validate_confidences([score for _, score in hypotheses])
            self._codec.encode_hypotheses(hypotheses, dialogue.simulation["channel"]["hypotheses"])

    def _update_beliefs(self, dialogue: _Dialogue) -> None:
        hypotheses = self._codec.decode_hypotheses(dialogue.simulation["channel"]["hypotheses"])
        beliefs = self._get_part(dialogue, "goal_tracker").update_beliefs(dialogue.move, hypotheses)
        with _report_invalid_output("goal_tracker", beliefs):
            entries = heapq.nlargest(MAX_MENTIONS, self._iter_belief_entries(beliefs))
        record = dialogue.state.beliefs
        record.count = len(entries)
        for index, (probability, item) in enumerate(entries):
            record.probabilities[index], record.entries[index] = probability, item

    def _iter_belief_entries(self, beliefs: SlotBeliefs) -> Iterator[tuple[float, int]]:
        """Yield each positive probability with its packed item."""
        compiled = self._compiled
        for slot, belief in beliefs.items():
            if slot not in compiled.domain.values:
                suggestion = dlx.format_suggestion(str(slot), compiled.domain.values)
                raise dlx.InputError(f'"{slot}" is not an informable slot. {suggestion}')
            if not (min(belief.values(), default=0) >= 0 and sum(belief.values()) < 1.001):
                raise dlx.InputError(
                    f'the probabilities of "{slot}" must not be negative, and sum to 1 at most.'
                )
            ids = compiled.value_ids[compiled.slots.index(slot)]
            values = compiled.domain.values[slot]
            for value, probability in belief.items():
                if value is not Reserved.DONTCARE and ids.get(value, acts.NONE) >= len(values):  # type: ignore[arg-type]
                    suggestion = dlx.format_suggestion(str(value), values)
                    raise dlx.InputError(f'"{slot}" has no value {value!r}. {suggestion}')
                if probability > 0:
                    yield float(probability), self._codec.encode_item(Item(slot, value))


@contextlib.contextmanager
def _report_invalid_output(name: str, output: object) -> Iterator[None]:
    """Convert an error in reading the `output` of the part `name` to a `dlx.RunError`."""
    try:
        yield
    except dlx.InputError as error:
        raise dlx.RunError(f"simulator.{name} returned an invalid value: {error}") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise dlx.RunError(
            f"simulator.{name} returned {output!r}, which is not of the type that its protocol in "
            f"dlx_dialogue declares ({error})."
        ) from error
