"""Action scoring for the turns of several runs, with one round trip to the device."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import torch

import dlx
from dlx_dqn.batch.functions import StackedFunctions
from dlx_dqn.batch.graphs import GraphCache

MIN_PADDED_DIALOGUES = 16


class _Buffers(NamedTuple):
    features: torch.Tensor  # [R, D, F]
    action_mask: torch.Tensor  # [R, D, A]
    scores: torch.Tensor  # [R, D, A]


class StackedScorer:
    """Pads the runs' turns to D dialogues, a power of 2, which limits the number of graphs."""

    def __init__(self, functions: StackedFunctions, run_count: int, device: torch.device) -> None:
        self._functions, self._run_count, self._device = functions, run_count, device
        self._graphs = GraphCache(device)
        self._host_buffers: dict[int, _Buffers] = {}  # by D
        self._device_buffers: dict[int, _Buffers] = {}

    def compute_scores(self, turns: Mapping[int, dlx.Turn]) -> dict[int, dlx.Floats]:
        """Return the scores of each of `turns`, by run index."""
        scores: dict[int, dlx.Floats] = {}
        # A resumed run may be evaluating while the others train.
        for exploring in {turn.exploring for turn in turns.values()}:
            selected = {index: turn for index, turn in turns.items() if turn.exploring == exploring}
            scores |= self._score_turns(selected, exploring)
        return scores

    def _score_turns(self, turns: Mapping[int, dlx.Turn], exploring: bool) -> dict[int, dlx.Floats]:
        dialogue_count = max(MIN_PADDED_DIALOGUES, *(len(turn.legal) for turn in turns.values()))
        size = 1 << (dialogue_count - 1).bit_length()
        if size not in self._host_buffers:
            self._allocate_buffers(size, next(iter(turns.values())))
        host, device = self._host_buffers[size], self._device_buffers[size]
        features, action_mask, scores = (buffer.numpy() for buffer in host)
        for index, turn in turns.items():
            features[index, : len(turn.legal)] = turn.features
            action_mask[index, : len(turn.legal)] = turn.legal
        device.features.copy_(host.features, non_blocking=True)
        device.action_mask.copy_(host.action_mask, non_blocking=True)
        self._graphs.call((size, exploring), functools.partial(self._fill_scores, size, exploring))
        host.scores.copy_(device.scores)
        return {index: scores[index, : len(turn.legal)].copy() for index, turn in turns.items()}

    def _allocate_buffers(self, size: int, turn: dlx.Turn) -> None:
        shape, is_pinned = (self._run_count, size), self._device.type == "cuda"
        self._host_buffers[size] = host = _Buffers(
            torch.zeros(*shape, turn.features.shape[1], pin_memory=is_pinned),
            torch.ones(*shape, turn.legal.shape[1], dtype=torch.bool, pin_memory=is_pinned),
            torch.zeros(*shape, turn.legal.shape[1], pin_memory=is_pinned),
        )
        self._device_buffers[size] = _Buffers._make(each.to(self._device) for each in host)

    def _fill_scores(self, size: int, exploring: bool) -> None:
        features, action_mask, scores = self._device_buffers[size]
        scores.copy_(self._functions.compute_scores(features, action_mask, exploring=exploring))
