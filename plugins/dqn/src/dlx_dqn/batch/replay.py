"""Sampling from the replay buffers of several runs, on the host or on the learners' device."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
import torch
from torch import Tensor

import dlx
from dlx_dqn.parts import RingReplay, StackedPriorities


class StackedSample(NamedTuple):
    columns: Sequence[Tensor]  # [R, B, ...] for each field of `dlx.Transitions`
    weights: Tensor | None  # [R, B], or None if all are 1
    indices: Any


class StackedReplay(Protocol):
    """R replay buffers. `active` holds the indices of the runs that take part in an update."""

    def copy_added(self, transitions: Mapping[int, dlx.Transitions], /) -> None:
        """Account for `transitions`, by run index, which the buffers have just stored."""

    def prepare_samples(self, update_counts: Sequence[int], /) -> None:
        """Draw the random numbers of each run's next `update_counts` samples."""

    def sample(self, active: Sequence[int], /) -> StackedSample:
        """Return the next sample. The rows of the other runs are arbitrary."""

    def update(self, active: Sequence[int], sample: StackedSample, errors: Tensor, /) -> None:
        """Update the priorities of `sample` from the [R, B] `errors`."""

    def select_sample(self, update_index: int, /) -> None:
        """Make `sample` use the prepared random numbers of `update_index`."""

    def export_state(self, run_index: int, /) -> None:
        """Bring the buffer of run `run_index` up to date."""


def upload_arrays(arrays: Sequence[np.ndarray], device: torch.device) -> Tensor:
    """Return the concatenation of `arrays` on `device`, without waiting for the device."""
    shape = sum(map(len, arrays)), *arrays[0].shape[1:]
    dtype = torch.as_tensor(arrays[0][:0]).dtype
    staging = torch.empty(shape, dtype=dtype, pin_memory=device.type == "cuda")
    np.concatenate(arrays, out=staging.numpy())
    return staging.to(device, non_blocking=True)


class HostReplay:
    """Calls each buffer's own methods, so it supports any, but synchronizes in every update."""

    def __init__(self, replays: Sequence[dlx.Replay], size: int, device: torch.device) -> None:
        self._replays, self._size, self._device = replays, size, device

    def sample(self, active: Sequence[int]) -> StackedSample:
        samples = {index: self._replays[index].sample(self._size) for index in active}
        rows = [samples.get(index, samples[active[0]]) for index in range(len(self._replays))]
        *columns, weights = (
            torch.unflatten(upload_arrays(arrays, self._device), 0, (len(rows), -1))
            for arrays in zip(*((*row.transitions, row.weights) for row in rows), strict=True)
        )
        return StackedSample(columns, weights, [row.indices for row in rows])

    def update(self, active: Sequence[int], sample: StackedSample, errors: Tensor) -> None:
        run_errors = errors.numpy(force=True)
        for index in active:
            if np.isfinite(run_errors[index]).all():  # Otherwise the run is about to fail.
                self._replays[index].update(sample.indices[index], run_errors[index])

    def copy_added(self, transitions: Mapping[int, dlx.Transitions]) -> None:
        """Do nothing: the buffers hold the only copy."""

    def prepare_samples(self, update_counts: Sequence[int]) -> None:
        """Do nothing: the buffers draw their random numbers in `sample`."""

    def select_sample(self, update_index: int) -> None:
        """Do nothing: no sample is prepared."""

    def export_state(self, run_index: int) -> None:
        """Do nothing: the buffers are up to date."""


class DeviceReplay:
    """Holds a copy of the transitions and the priorities on the device, and never synchronizes.

    The random numbers come from each buffer's own generator, in one transfer per rollout.
    """

    def __init__(
        self, replays: Sequence[RingReplay], size: int, context: dlx.Context, device: torch.device
    ) -> None:
        self._replays, self._size, self._device = replays, size, device
        self._capacity = max(replay.ring.capacity for replay in replays)
        self._offsets = self._capacity * torch.arange(len(replays), device=device)[:, None]
        state = (torch.float32, context.layout.size), (torch.bool, len(context.actions))
        scalars = (torch.int64,), (torch.float32,), (torch.float32,)
        self._columns = [
            torch.empty((len(replays) * self._capacity, *shape), dtype=dtype, device=device)
            for dtype, *shape in cast("Any", (*state, *scalars, *state, (torch.bool,)))
        ]
        for column in self._columns:  # A run without an update due samples its first row.
            column[:: self._capacity] = 0
        self._priorities: StackedPriorities | None = None
        if stack_priorities := getattr(replays[0], "stack_priorities", None):
            self._priorities = stack_priorities(replays, device)
        self._variates = torch.zeros(len(replays), size, dtype=torch.float64, device=device)
        self._prepared_variates = self._variates[None]  # [K, R, B]
        for index, replay in enumerate(replays):
            if len(replay.ring):
                indices = np.arange(len(replay.ring))
                self._write_rows([index * self._capacity + indices], [replay.ring.take(indices)])

    def _write_rows(
        self, rows: Sequence[dlx.Ints], values: Sequence[Sequence[np.ndarray]]
    ) -> Tensor:
        row_indices = upload_arrays(rows, self._device)
        for column, arrays in zip(self._columns, zip(*values, strict=True), strict=True):
            column.index_copy_(0, row_indices, upload_arrays(arrays, self._device).to(column.dtype))
        return row_indices

    def copy_added(self, transitions: Mapping[int, dlx.Transitions]) -> None:
        rows, values = [], []
        for index, added in transitions.items():
            indices = self._replays[index].ring.get_latest_indices(added.size)
            rows.append(index * self._capacity + indices)
            values.append([column[added.size - len(indices) :] for column in added])
        row_indices = self._write_rows(rows, values)
        if self._priorities:
            self._priorities.add(row_indices // self._capacity, row_indices % self._capacity)

    def prepare_samples(self, update_counts: Sequence[int]) -> None:
        variates = np.zeros((max(update_counts), *self._variates.shape))
        for index, (replay, count) in enumerate(zip(self._replays, update_counts, strict=True)):
            if count:
                variates[:count, index] = replay.draw_variates((count, self._size))
        self._prepared_variates = upload_arrays([variates], self._device)

    def select_sample(self, update_index: int) -> None:
        self._variates.copy_(self._prepared_variates[update_index])

    def sample(self, active: Sequence[int]) -> StackedSample:
        indices, weights = (
            self._priorities.sample(self._variates)
            if self._priorities
            else (self._variates.long(), None)
        )
        rows = (indices + self._offsets).flatten()
        columns = [
            torch.unflatten(each.index_select(0, rows), 0, indices.shape) for each in self._columns
        ]
        return StackedSample(columns, weights, indices)

    def update(self, active: Sequence[int], sample: StackedSample, errors: Tensor) -> None:
        if self._priorities:
            self._priorities.update(active, sample.indices, errors)

    def export_state(self, run_index: int) -> None:
        if self._priorities:
            self._priorities.export_state(run_index)
