"""The learner of a batch of DQN runs."""

import contextlib
import functools
import gc
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import numpy as np
import torch

import dlx
from dlx_dqn.batch.functions import StackedFunctions
from dlx_dqn.batch.graphs import GraphCache
from dlx_dqn.batch.replay import DeviceReplay, HostReplay, StackedReplay, upload_arrays
from dlx_dqn.batch.scorer import StackedScorer
from dlx_dqn.batch.state import StackedState
from dlx_dqn.learner import DqnLearner
from dlx_dqn.parts import BoundedHead, RingReplay
from dlx_networks.memory import convert_allocation_errors
from dlx_networks.threads import limit_threads

MAX_PREPARED_UPDATES = 256
"""Limits the random numbers and the rates that are held on the device at once."""

_REPLACED_METHODS = ("scores", "learn", "update_networks", "save", "restore")


def create_batch(policies: Sequence[dlx.Policy], *, is_accelerated: bool) -> DqnBatch | None:
    """Return a batch of `policies`, or None if it would not train as they do.

    Args:
        policies: The learners of runs with equal batch keys.
        is_accelerated: Whether replay and action scoring use the device too.
    """
    if not all(map(_is_batchable, policies)):
        return None
    learners = cast("Sequence[DqnLearner]", policies)
    gc.collect()  # Reference cycles may hold the replay buffers of this process's previous batch.
    with _use_resources(learners[0]):
        has_target = not all(each.can_skip_target and each.is_always_synced for each in learners)
        state = StackedState(learners, has_target=has_target)
        functions = StackedFunctions(learners, state.tensors)
        with state.preserve_runs(range(len(learners))):
            is_equivalent = functions.matches_learners()
        for index in range(len(learners)):
            state.export_networks(index)  # The comparison may have changed the learner's buffers.
        return DqnBatch(learners, state, functions, is_accelerated) if is_equivalent else None


def _is_batchable(policy: dlx.Policy) -> bool:
    """Return whether `policy` is a DQN learner whose loss has no state outside its modules."""
    if not isinstance(policy, DqnLearner):
        return False
    if any(getattr(type(policy), n) is not getattr(DqnLearner, n) for n in _REPLACED_METHODS):
        return False
    context = policy.context
    prefixes = tuple(f"{context.name}.{kind}" for kind in ("head", "target", "linear"))
    has_state = any(name.startswith(prefixes) for name in context.get_stateful_components())
    # `returns` runs on the host, with the learner's own parameters.
    return not has_state and "returns" not in policy.update_modules


@contextlib.contextmanager
def _use_resources(learner: DqnLearner) -> Iterator[None]:
    with limit_threads(learner.context.run.threads), convert_allocation_errors():
        yield


class DqnBatch:
    """Implements `dlx.LearnerBatch`. Each learner still stores its rollouts and its schedule."""

    def __init__(
        self,
        learners: Sequence[DqnLearner],
        state: StackedState,
        functions: StackedFunctions,
        is_accelerated: bool,
    ) -> None:
        self.is_accelerated = is_accelerated
        self._learners, self._state, self._functions = learners, state, functions
        self._device = device = learners[0].online_policy.device
        self._replay = self._create_replay()
        self._scorer = StackedScorer(functions, len(learners), device)
        # A graph cannot contain the host's sampling.
        is_capturable = isinstance(self._replay, DeviceReplay)
        self._update_graphs = GraphCache(device if is_capturable else torch.device("cpu"))
        self._has_weight_decay = any(each.options.weight_decay for each in learners)
        norms = [each.options.max_gradient_norm or math.inf for each in learners]
        self._max_norms = torch.tensor(norms, device=device) if min(norms) < math.inf else None
        # The inputs and outputs of the graphs, which need constant addresses.
        self._rates = torch.zeros(3, len(learners), device=device)  # as `_compute_rates` returns
        self._losses = torch.zeros(len(learners), device=device)

    def _create_replay(self) -> StackedReplay:
        first = self._learners[0]
        replays, size = [each.context.replay for each in self._learners], first.options.batch_size
        # On a CPU, a sum tree is faster than a prefix sum over all priorities.
        prefers_device = self.is_accelerated or not hasattr(replays[0], "stack_priorities")
        if prefers_device and isinstance(replays[0], RingReplay):
            with (
                contextlib.suppress(torch.OutOfMemoryError, MemoryError),
                convert_allocation_errors(),
            ):
                rings = cast("list[RingReplay]", replays)
                return DeviceReplay(rings, size, first.context, self._device)
        return HostReplay(replays, size, self._device)

    def compute_scores(self, turns: Mapping[int, dlx.Turn]) -> dict[int, dlx.Floats]:
        with _use_resources(self._learners[0]):
            return self._scorer.compute_scores(turns)

    def learn(
        self, experiences: Mapping[int, tuple[dlx.Transitions, dlx.Progress]]
    ) -> dict[int, Exception]:
        errors: dict[int, Exception] = {}
        added, counts = {}, np.zeros(len(self._learners), dtype=np.int64)
        with _use_resources(self._learners[0]):
            for index, (transitions, progress) in experiences.items():
                learner = self._learners[index]
                if isinstance(learner.online_policy.head, BoundedHead):
                    self._state.export_networks(index)  # It scores the truncated dialogues.
                try:
                    added[index] = learner.store_transitions(transitions)
                    counts[index] = learner.schedule.schedule_updates(progress)
                except Exception as error:
                    errors[index] = error
            if added:
                self._replay.copy_added(added)
            while counts.any():
                chunk_counts = counts.clip(max=MAX_PREPARED_UPDATES)
                errors |= self._apply_updates(chunk_counts.tolist())
                counts -= chunk_counts
                counts[[*errors]] = 0
            if not self.is_accelerated:
                for index in added:
                    self._state.export_networks(index)
        return errors

    def _apply_updates(self, counts: list[int]) -> dict[int, Exception]:
        """Update each run as often as `counts` says, and return the errors of diverged runs."""
        self._replay.prepare_samples(counts)
        rates = upload_arrays([self._compute_rates(counts)], self._device)
        losses = torch.empty(len(rates), len(counts), device=self._device)
        with self._learners[0].use_matmul_precision():
            for update_index in range(len(rates)):
                active = tuple(i for i, count in enumerate(counts) if count > update_index)
                self._rates.copy_(rates[update_index])
                self._replay.select_sample(update_index)
                self._update_graphs.call(active, functools.partial(self._update_networks, active))
                losses[update_index] = self._losses
        errors: dict[int, Exception] = {}
        # This transfer is the only synchronization.
        for index, run_losses in enumerate(losses.T.tolist()):
            try:
                for loss in run_losses[: counts[index]]:
                    self._learners[index].record_update(loss)
            except dlx.DivergenceError as error:
                errors[index] = error
        return errors

    def _compute_rates(self, counts: Sequence[int]) -> dlx.Floats:
        """Return [K, 3, R] learning rates, weight decay factors and target network rates."""
        rates = np.zeros((max(counts), 3, len(counts)), dtype=np.float32)
        rates[:, 1] = 1
        for index, (learner, count) in enumerate(zip(self._learners, counts, strict=True)):
            options = learner.options
            for offset in range(count):
                update_count = learner.update_count + offset
                rate = learner.schedule.compute_learning_rate(update_count)
                is_target_due = (update_count + 1) % options.target_period == 0
                decay_factor = 1 - rate * learner.schedule.compute_weight_decay(update_count)
                rates[offset, :, index] = rate, decay_factor, options.target_rate * is_target_due
        return rates

    def _update_networks(self, active: Sequence[int]) -> None:
        """Apply one update to the runs whose indices are in `active`."""
        state, (learning_rates, decay_factors, target_rates) = self._state, self._rates
        with state.preserve_runs([i for i in range(len(self._learners)) if i not in active]):
            sample = self._replay.sample(active)
            losses, errors = self._functions.compute_losses(sample.columns)  # [R, B] each
            losses = (losses if sample.weights is None else losses * sample.weights).mean(dim=1)
            self._losses.copy_(losses.detach())
            gradients = state.compute_gradients(losses)
            if self._max_norms is not None:
                gradients *= (self._max_norms / gradients.norm(dim=1)).clamp(max=1)[:, None]
            state.apply_gradients(
                gradients, learning_rates, decay_factors if self._has_weight_decay else None
            )
        self._replay.update(active, sample, errors)
        state.update_targets(target_rates)

    def export_state(self, run_index: int) -> None:
        self._state.export_networks(run_index)
        self._state.export_optimizer(run_index)
        self._replay.export_state(run_index)
