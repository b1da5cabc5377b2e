"""Several tasks as one simulator and one encoder, padded to the sizes of the largest.

A task's actions are aligned with the largest task's by kind and by the position of their slot, and
the rest are masked. Each feature block is padded with zeros along its first axis.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import numpy as np

from dlx.array_types import Bools, Floats, Ints, Seeds
from dlx.errors import InputError
from dlx.identity import NON_STANDARD_KEY, get_data_kind, remove_label
from dlx.protocols import (
    Dialogues,
    Encoder,
    Renderable,
    Simulator,
    Step,
    close_dialogues,
    get_max_batch_size,
)
from dlx.spaces import Action, Layout
from dlx.training.metrics import TASK_SEPARATOR


class TaskState(NamedTuple):
    """The state of those of D dialogues that belong to one task."""

    task_index: int
    positions: Ints  # among the D dialogues
    state: Any


class MixtureSimulator:
    """Assigns each dialogue to one of `simulators`, uniformly by its seed."""

    scripted_actions: Sequence[Action] = ()

    def __init__(self, simulators: Sequence[Simulator], names: Sequence[str]) -> None:
        self.simulators, self.names = simulators, names
        self.max_batch_size = min(map(get_max_batch_size, simulators))
        self.actions = max((simulator.actions for simulator in simulators), key=len)
        indices = {key: index for index, key in enumerate(_iter_action_keys(self.actions))}
        self.action_indices: list[Ints] = []  # for each task, its actions' indices in `actions`
        for name, simulator in zip(names, simulators, strict=True):
            keys = [*_iter_action_keys(simulator.actions)]
            if not indices.keys() >= set(keys):
                raise InputError(
                    f"tasks: {name} has an action that the largest task lacks. "
                    "Mix tasks that differ only in their number of slots."
                )
            self.action_indices.append(np.array([indices[key] for key in keys]))
        provenances = [remove_label(simulator.provenance) for simulator in simulators]
        kinds = {get_data_kind(provenance) or "other" for provenance in provenances}
        self.provenance = {
            "data": f"{kinds.pop() if len(kinds) == 1 else 'mixed'} data of {len(names)} tasks",
            "hash": hashlib.sha256(json.dumps(provenances).encode()).hexdigest()[:12],
            **{key: value for key, value in provenances[0].items() if key == "rules"},
        }
        labels = dict.fromkeys(each.provenance.get(NON_STANDARD_KEY) for each in simulators)
        if any(labels):
            self.provenance[NON_STANDARD_KEY] = "; ".join(filter(None, labels))

    def start(self, seeds: Seeds, /) -> MixtureDialogues:
        return MixtureDialogues(self, seeds)


class MixtureDialogues:
    """A batch that consists of one sub-batch per task and per call of `restart`."""

    def __init__(self, mixture: MixtureSimulator, seeds: Seeds) -> None:
        self._mixture = mixture
        self._batches: dict[int, tuple[int, Dialogues]] = {}  # task index and sub-batch, by id
        self._batch_ids = np.zeros(len(seeds), dtype=np.int64)
        self._local_indices = np.zeros(len(seeds), dtype=np.int64)
        self._task_indices = np.zeros(len(seeds), dtype=np.int64)
        self.restart(np.arange(len(seeds)), seeds)

    def restart(self, batch_indices: Ints, seeds: Seeds, /) -> None:
        task_indices = (seeds % np.uint64(len(self._mixture.simulators))).astype(np.int64)
        self._task_indices[batch_indices] = task_indices
        for task_index in np.unique(task_indices).tolist():
            is_member, batch_id = task_indices == task_index, max(self._batches, default=-1) + 1
            batch = self._mixture.simulators[task_index].start(seeds[is_member])
            self._batches[batch_id] = task_index, batch
            self._batch_ids[batch_indices[is_member]] = batch_id
            self._local_indices[batch_indices[is_member]] = np.arange(is_member.sum())
        for batch_id in self._batches.keys() - set(self._batch_ids.tolist()):
            close_dialogues(self._batches.pop(batch_id)[1])

    def state(self, batch_indices: Ints, /) -> list[TaskState]:
        return [
            TaskState(task_index, positions, batch.state(local_indices))
            for task_index, batch, positions, local_indices in self._split(batch_indices)
        ]

    def legal(self, batch_indices: Ints, /) -> Bools:
        legal = np.zeros((len(batch_indices), len(self._mixture.actions)), dtype=bool)
        for task_index, batch, positions, local_indices in self._split(batch_indices):
            columns = self._mixture.action_indices[task_index]
            legal[positions[:, None], columns] = batch.legal(local_indices)
        return legal

    def step(self, batch_indices: Ints, actions: Ints, /) -> Step:
        step = Step(np.zeros(len(actions)), *np.zeros((2, len(actions)), dtype=bool))
        for task_index, batch, positions, local_indices in self._split(batch_indices):
            # A padding action, which is always masked, maps to the task's first action.
            is_action = actions[positions, None] == self._mixture.action_indices[task_index]
            result = batch.step(local_indices, is_action.argmax(axis=1))
            for merged, values in zip(step, result, strict=True):
                merged[positions] = values
            if result.ends_turn is not None:
                if step.ends_turn is None:
                    step.ends_turn = np.ones(len(actions), dtype=bool)
                step.ends_turn[positions] = result.ends_turn
        return step

    def measures(self, batch_indices: Ints, /) -> Mapping[str, Floats]:
        metrics: dict[str, Floats] = {}
        for _, batch, positions, local_indices in self._split(batch_indices):
            for name, values in batch.measures(local_indices).items():
                metrics.setdefault(name, np.zeros(len(batch_indices)))[positions] = values
        return metrics

    def split_metrics(self, metrics: Mapping[str, Floats]) -> dict[str, Floats]:
        """Return each task's part of the whole batch's `metrics`, as `METRIC@TASK`."""
        return {
            f"{metric}{TASK_SEPARATOR}{name}": values[self._task_indices == task_index]
            for task_index, name in enumerate(self._mixture.names)
            for metric, values in metrics.items()
        }

    def narrate(self, batch_index: int, /) -> Sequence[str]:
        _, batch = self._batches[self._batch_ids[batch_index]]
        local_index = int(self._local_indices[batch_index])
        return batch.narrate(local_index) if isinstance(batch, Renderable) else []

    def close(self) -> None:
        for _, batch in self._batches.values():
            close_dialogues(batch)

    def _split(self, batch_indices: Ints) -> Iterator[tuple[int, Dialogues, Ints, Ints]]:
        """Yield each sub-batch with its task, and its dialogues' positions and local indices."""
        batch_ids, local_indices = (
            self._batch_ids[batch_indices],
            self._local_indices[batch_indices],
        )
        for batch_id in dict.fromkeys(batch_ids.tolist()):
            (positions,) = (batch_ids == batch_id).nonzero()
            yield *self._batches[batch_id], positions, local_indices[positions]


class MixtureEncoder:
    """Encodes each task's dialogues with that task's encoder."""

    def __init__(self, encoders: Sequence[Encoder], mixture: MixtureSimulator) -> None:
        self._encoders = encoders
        layouts = [encoder.layout for encoder in encoders]
        largest = max(layouts, key=lambda layout: layout.size)
        hashes = {simulator.provenance.get("hash") for simulator in mixture.simulators}
        for name, layout in zip(mixture.names, layouts, strict=True):
            has_same_meaning = layout.signature == largest.signature and (
                layout.signature or len(hashes) == 1
            )
            if not (has_same_meaning and _fits_within(layout, largest)):
                raise InputError(
                    f"tasks: the features of {name} have another meaning than the other tasks'. "
                    "Use an encoder that is independent of the domain, or mix tasks of one domain."
                )
        low, high = largest.bounds
        is_padded = any(layout.size < largest.size for layout in layouts)
        self.layout = attrs.evolve(largest, bounds=(min(low, 0), max(high, 0)), is_padded=is_padded)
        self._columns = [_map_columns(layout, largest) for layout in layouts]

    def encode(self, state: Sequence[TaskState], /) -> Floats:
        dialogue_count = sum(len(task.positions) for task in state)
        features = np.zeros((dialogue_count, self.layout.size), dtype=np.float32)
        for task_index, positions, task_state in state:
            columns = self._columns[task_index]
            features[positions[:, None], columns] = self._encoders[task_index].encode(task_state)
        return features


def name_tasks(tasks: Sequence[Any]) -> list[str]:
    """Return a distinct name for each of the simulator options `tasks`, from those that differ."""
    tables = [attrs.asdict(options, recurse=False) for options in tasks]
    keys = [key for key in tables[0] if any(table[key] != tables[0][key] for table in tables)]
    names = [
        ",".join(
            f"{key}={value.name if isinstance(value, Path) else value}"
            for key in keys
            if (value := table[key]) is not None
        )
        for table in tables
    ]
    is_unique = len(set(names)) == len(names) > 1
    return (
        names if is_unique else [f"{index}:{name}".rstrip(":") for index, name in enumerate(names)]
    )


def _iter_action_keys(actions: Sequence[Action]) -> Iterator[tuple[str, int | None]]:
    slots = [*dict.fromkeys(action.slot for action in actions if action.slot is not None)]
    for action in actions:
        yield (
            (action.name, None) if action.slot is None else (action.kind, slots.index(action.slot))
        )


def _fits_within(layout: Layout, padded: Layout) -> bool:
    return [*layout.blocks] == [*padded.blocks] and all(
        shape[:1] <= padded.blocks[name][:1] and shape[1:] == padded.blocks[name][1:]
        for name, shape in layout.blocks.items()
    )


def _map_columns(layout: Layout, padded: Layout) -> Ints:
    """Return the index in `padded` of each feature of `layout`."""
    columns = np.arange(layout.size)
    for name in layout.blocks:
        block = layout.get_slice(name)
        columns[block] += padded.get_slice(name).start - block.start
    return columns
