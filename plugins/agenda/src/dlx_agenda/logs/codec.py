"""Lossless conversion of n-best lists between records and the acts of a dialogue log."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import dlx
from dlx_agenda.act_codec import ActCodec
from dlx_agenda.common import acts
from dlx_agenda.compiled_domain import CompiledDomain
from dlx_dialogue import Constraint, DialogueAct, Item, Reading, Reserved


class LogCodec(ActCodec):
    """Converts the acts of simulated dialogues. It interns no constraint, unlike `ActEncoder`.

    Args:
        compiled_domain: The domain with the simulated user's constraints.
    """

    def __init__(self, compiled_domain: CompiledDomain) -> None:
        super().__init__(compiled_domain)
        self._decode_cached = functools.cache(self._decode_user_act)
        self._encode_cached = functools.cache(self._encode_user_act)

    def decode_hypotheses(self, n_best: Any) -> tuple[Reading, ...]:
        """Return the `NBestList` record `n_best` as readings."""
        count, items = n_best["count"], n_best["acts"]["items"]
        types, item_counts = n_best["acts"]["type"].tolist(), items["count"].tolist()
        return tuple(
            Reading(self._decode_cached(types[i], *items["entries"][i, : item_counts[i]]), score)
            for i, score in enumerate(n_best["scores"][:count].tolist())
        )

    def encode_hypotheses(self, hypotheses: Sequence[Reading], n_best: Any) -> None:
        """Write `hypotheses` to the `NBestList` record `n_best`, or raise `dlx.InputError`."""
        n_best["count"], records = len(hypotheses), n_best["acts"]
        for index, (act, confidence) in enumerate(hypotheses):
            n_best["scores"][index] = confidence
            self.encode_user_act(act, records[index])

    def decode_user_act(self, record: Any) -> DialogueAct:
        """Return the `Act` record `record` of a user."""
        items = record["items"]
        return self._decode_cached(int(record["type"]), *items["entries"][: items["count"]])

    def encode_user_act(self, act: DialogueAct, record: Any) -> None:
        """Write `act` to the `Act` record `record`, or raise `dlx.InputError`."""
        try:
            record["type"], entries = self._encode_cached(act)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise dlx.InputError(
                f"the user act {act} cannot occur in this task. Check its slots and values, "
                "and simulator.constraints."
            ) from error
        items = record["items"]
        items["count"], items["entries"][: len(entries)] = len(entries), entries

    def _decode_user_act(self, act_type: int, *entries: np.int64) -> DialogueAct:
        items: list[Item] = []
        for entry in map(int, entries):
            # A plain equality would be ambiguous with a listed value, so it stays a `Constraint`.
            if acts.is_constraint(value := acts.get_value(entry)):
                conjunction = self._compiled.conjunctions[value - acts.FIRST_CONSTRAINT]
                items += (Item(constraint.slot, constraint) for constraint in conjunction)
            else:
                items += self.decode_item(entry)
        return DialogueAct(acts.USER_TYPES[act_type], tuple(items))

    def _encode_user_act(self, act: DialogueAct) -> tuple[int, list[int]]:
        if len(act.items) > acts.MAX_ITEMS or act != DialogueAct(act.type, act.items):
            raise ValueError("act has too many items, or an attribute that no simulated act has.")
        return acts.USER_TYPES.index(act.type), [*self._iter_entries(act)]

    def _iter_entries(self, act: DialogueAct) -> Iterator[int]:
        index, ids = 0, self._compiled.conjunction_ids
        while index < len(act.items):
            item, is_denied = act.items[index], act.type == "deny" and index == 0
            if not isinstance(item.value, Constraint):
                yield self._encode_plain_item(
                    item, is_tracked=act.type != "confirm" and not is_denied
                )
                index += 1
                continue
            # Two bounds are one interval, unless they are a denied value and its correction.
            pair: Any = tuple(each.value for each in act.items[index : index + 2])
            is_interval = pair in ids and not (is_denied and len(act.items) == 2)
            conjunction = pair if is_interval else (item.value,)
            slot = self._compiled.slots.index(item.value.slot)
            yield acts.pack_item(slot, ids[conjunction])
            index += len(conjunction)

    def _encode_plain_item(self, item: Item, *, is_tracked: bool) -> int:
        """Return `item` as a packed integer. A tracked value must be one that has a belief."""
        compiled, schema = self._compiled, self._compiled.schemas[0]
        if not isinstance(item.slot, str) or item.value in (None, Reserved.DONTCARE):
            return self.encode_item(item)
        if not isinstance(item.value, str):
            raise TypeError(f"the value of {item} is not a string.")
        slot = compiled.slots.index(item.slot)
        if item.negated:
            if slot != schema.name_slot:
                raise ValueError(f"{item} is negated, and is not a name.")
            return acts.pack_item(acts.NOT_NAME, compiled.value_ids[slot][item.value])
        if not is_tracked and schema.near_slot >= 0 and item.value not in compiled.value_ids[slot]:
            near_value = compiled.value_ids[schema.near_slot][item.value]  # U36
            return acts.pack_item(slot, acts.NEAR_VALUE + near_value)
        # Compiled code has no bounds checks, and an encoder indexes its features by value.
        if (
            is_tracked
            and 0 < schema.slots[slot].value_count <= compiled.value_ids[slot][item.value]
        ):
            raise ValueError(f"{item} is not a listed value.")
        return self.encode_item(item)
