"""A learner's loss and scores as functions of stacked tensors, through `torch.func`."""

import copy
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

import dlx
from dlx_dqn.batch.state import get_module_tree
from dlx_dqn.learner import DqnLearner
from dlx_dqn.modules import FunctionCaller

PROBE_BATCH_SIZE = 4
PROBE_TOLERANCE = 1e-3

_logger = logging.getLogger(__name__)


class StackedFunctions:
    """Evaluates the first learner's own code with every run's tensors.

    Args:
        learners: Learners whose options differ only in per-run values.
        tensors: `StackedState.tensors`.
    """

    def __init__(self, learners: Sequence[DqnLearner], tensors: Mapping[str, Tensor]) -> None:
        self._learners, self._tensors = learners, dict(tensors)
        self._caller = FunctionCaller(dict(get_module_tree(learners[0]).items()))
        names = [name for name, _ in self._caller.named_parameters(remove_duplicate=False)]
        names += [name for name, _ in self._caller.named_buffers(remove_duplicate=False)]
        self._has_tied_tensors = len(names) > len(tensors)
        self._template = copy.copy(learners[0])
        # At this count, the target network is synced only if it always is.
        self._template.update_count = 1
        self._device = learners[0].online_policy.device
        factors = [[each.reward_scale, each.discount] for each in learners]
        self._factors = torch.tensor(factors, dtype=torch.float32, device=self._device).unbind(1)

    def compute_losses(self, columns: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Return [R, B] losses and errors of the [R, B, ...] `columns` of `dlx.Transitions`."""

        def compute_run_losses(reward_scale: Any, discount: Any, *run_columns: Any) -> Any:
            self._template.reward_scale, self._template.discount = reward_scale, discount
            return self._template.compute_losses(dlx.Transitions(*run_columns))

        losses, errors = self._map_runs(compute_run_losses, *self._factors, *columns)
        return losses, errors.detach()

    @torch.no_grad()
    def compute_scores(self, features: Tensor, action_mask: Tensor, *, exploring: bool) -> Tensor:
        """Return [R, D, A] scores.

        Args:
            features: [R, D, F] features.
            action_mask: [R, D, A] allowed actions.
            exploring: Whether the turn is for training.
        """
        policy = self._template.select_policy(exploring=exploring)
        scores: Tensor = self._map_runs(
            lambda *inputs: policy.estimate_q(*inputs, use_noise=exploring).compute_scores(),
            features,
            action_mask,
        )
        return scores

    def _map_runs(self, function: Callable[..., Any], *arguments: Tensor) -> Any:
        def call_with_tensors(tensors: dict[str, Tensor], *run_arguments: Tensor) -> Any:
            return torch.func.functional_call(
                self._caller,
                tensors,
                (function, *run_arguments),
                tie_weights=self._has_tied_tensors,
            )

        return torch.func.vmap(call_with_tensors)(self._tensors, *arguments)

    def matches_learners(self) -> bool:
        """Return whether the stacked loss equals each learner's own, and draws no random number.

        A component fails this if it is not plain torch, or has per-run tensors outside its module.
        Buffers may change, as they do in any training-mode pass.
        """
        learners, context = self._learners, self._learners[0].context
        transitions, rng_state = _generate_transitions(context), context.rng_streams.save()
        columns = [
            torch.as_tensor(np.stack([column] * len(learners))).to(self._device)
            for column in transitions
        ]
        precision, self._template.precision = self._template.precision, "float32"
        try:
            self.compute_scores(columns[0], columns[1], exploring=True)
            losses, _ = self.compute_losses(columns)
            torch.autograd.grad(
                losses.sum(),
                [tensor for tensor in self._tensors.values() if tensor.requires_grad],
                allow_unused=True,
            )
            if context.rng_streams.save() != rng_state:
                return False
        except Exception as error:  # Code that vmap does not support raises any type.
            _logger.info("the learner cannot be batched: %s", error)
            return False
        finally:
            self._template.precision = precision
            context.rng_streams.restore(rng_state)
        references = [copy.copy(learner) for learner in learners]
        for reference in references:
            reference.precision = "float32"
        expected = torch.stack([each.compute_losses(transitions)[0] for each in references])
        return torch.allclose(losses, expected, rtol=PROBE_TOLERANCE, atol=PROBE_TOLERANCE**2)


def _generate_transitions(context: dlx.Context) -> dlx.Transitions:
    """Return arbitrary transitions with the shapes of `context`."""
    size, rng = PROBE_BATCH_SIZE, np.random.default_rng(0)
    features, next_features = rng.random((2, size, context.layout.size), dtype=np.float32)
    action_mask = np.ones((size, len(context.actions)), dtype=bool)
    return dlx.Transitions(
        features=features,
        legal=action_mask,
        action=rng.integers(len(context.actions), size=size),
        reward=np.full(size, 10, dtype=np.float32),
        discount=np.ones(size, dtype=np.float32),
        next_features=next_features,
        next_legal=action_mask,
        last=np.zeros(size, dtype=bool),
    )
