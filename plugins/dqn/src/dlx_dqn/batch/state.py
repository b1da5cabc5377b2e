"""The parameters, buffers and optimizer states of several learners, stacked along a run axis."""

import contextlib
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from dlx_dqn.learner import DqnLearner
from dlx_networks.optimizer import AdamW

ALIGNMENT = 32  # in elements. Matrix product kernels are fastest on aligned addresses.


def get_module_tree(learner: DqnLearner) -> nn.ModuleDict:
    """Return all modules of `learner`. Its tensors' names are the keys of `StackedState`."""
    return nn.ModuleDict(
        {
            "online": nn.ModuleDict(learner.online_policy.modules),
            "components": nn.ModuleDict(learner.update_modules),
            "target": learner.target_network.modules,
        }
    )


class StackedState:
    """Holds each trainable quantity as one [R, P] tensor, so that one kernel updates all runs.

    Args:
        learners: Learners with equal shapes, whose current state is copied.
        has_target: Whether the target networks can differ from the online networks.

    Attributes:
        tensors: [R, ...] parameters and buffers, by their names in `get_module_tree`.
    """

    def __init__(self, learners: Sequence[DqnLearner], *, has_target: bool) -> None:
        trees = [get_module_tree(learner) for learner in learners]
        originals = [dict(tree.named_parameters()) | dict(tree.named_buffers()) for tree in trees]
        trainable = {name: each for name, each in originals[0].items() if each.requires_grad}
        self._shapes = [parameter.shape for parameter in trainable.values()]
        self._sizes = [-(-shape.numel() // ALIGNMENT) * ALIGNMENT for shape in self._shapes]
        device = learners[0].online_policy.device
        self._online, self._gradients, self._steps = (
            torch.zeros(len(learners), sum(self._sizes), device=device) for _ in range(3)
        )
        self._target = self._online.clone() if has_target else self._online
        self._gradient_views = self._split(self._gradients)
        # The fused optimizer takes one learning rate for all tensors. At rate 1 and decay 1 it
        # overwrites its parameters with the step, which is then scaled by each run's own rate.
        rows = [row.detach().requires_grad_() for row in self._steps]
        self._optimizer = AdamW(rows, weight_decay=1.0)

        self._parameters = [view.detach().requires_grad_() for view in self._split(self._online)]
        self.tensors = dict(zip(trainable, self._parameters, strict=True))
        for name, view in zip(trainable, self._split(self._target), strict=True):
            if name.startswith("online."):
                self.tensors["target" + name.removeprefix("online")] = view
        self._buffers = {
            name: tensor.new_empty((len(learners), *tensor.shape))
            for name, tensor in originals[0].items()
            if name not in self.tensors
        }
        self.tensors |= self._buffers
        # Only what a checkpoint holds can change in training.
        persistent = trees[0].state_dict()
        self._mutable_names = [name for name in self._buffers if name in persistent]

        # For each run: pairs of a learner's tensor and its stacked counterpart.
        self._network_pairs = [
            [(tensor.detach(), self.tensors[name].detach()[index]) for name, tensor in own.items()]
            for index, own in enumerate(originals)
        ]
        self._optimizer_pairs = [
            [*self._pair_optimizer_state(learner, index)] for index, learner in enumerate(learners)
        ]
        for pairs in (*self._network_pairs, *self._optimizer_pairs):
            for own_tensor, stacked_tensor in pairs:
                stacked_tensor.copy_(own_tensor)

    def _split(self, flat: Tensor) -> list[Tensor]:
        """Return a [..., *shape] view of `flat`, which is [..., P], for each parameter."""
        views = []
        for chunk, shape in zip(flat.split_with_sizes(self._sizes, -1), self._shapes, strict=True):
            values, leading_shape = chunk[..., : shape.numel()], chunk.shape[:-1]
            # A batched linear layer gives a transposed gradient, so matrices are stored that way.
            if len(shape) == 2:
                views.append(values.view(*leading_shape, shape[1], shape[0]).mT)
            else:
                views.append(values.view((*leading_shape, *shape)))
        return views

    def _pair_optimizer_state(
        self, learner: DqnLearner, run_index: int
    ) -> Iterator[tuple[Tensor, Tensor]]:
        own, stacked = learner.optimizer.state_dict(), self._optimizer.state_dict()
        for group in ("mean", "square"):
            for index, view in enumerate(self._split(stacked[f"{group}.{run_index}"])):
                yield own[f"{group}.{index}"], view
        for index in range(len(self._shapes)):
            yield own[f"step.{index}"], stacked[f"step.{run_index}"]

    def export_networks(self, run_index: int) -> None:
        """Copy the parameters and buffers of run `run_index` to its learner."""
        for own_tensor, stacked_tensor in self._network_pairs[run_index]:
            own_tensor.copy_(stacked_tensor)

    def export_optimizer(self, run_index: int) -> None:
        """Copy the optimizer state of run `run_index` to its learner."""
        for own_tensor, stacked_tensor in self._optimizer_pairs[run_index]:
            own_tensor.copy_(stacked_tensor)

    @contextlib.contextmanager
    def preserve_runs(self, run_indices: Sequence[int]) -> Iterator[None]:
        """Restore on exit what an update with zero rates changes in these runs.

        Args:
            run_indices: The runs that have no update due.
        """
        tensors = []
        for index in run_indices:
            state = self._optimizer.state_dict()
            tensors += [state[f"{group}.{index}"] for group in ("mean", "square", "step")]
            tensors += [self._online[index]]  # Zero times a step that is not finite is not zero.
            tensors += [self._buffers[name][index] for name in self._mutable_names]
        copies = [tensor.clone() for tensor in tensors]
        yield
        for tensor, copy in zip(tensors, copies, strict=True):
            tensor.copy_(copy)

    def compute_gradients(self, losses: Tensor) -> Tensor:
        """Return the [R, P] gradients of the [R] `losses`, which the next call overwrites."""
        gradients = torch.autograd.grad(losses.sum(), self._parameters, materialize_grads=True)
        for view, gradient in zip(self._gradient_views, gradients, strict=True):
            view.copy_(gradient)
        return self._gradients

    def apply_gradients(
        self, gradients: Tensor, learning_rates: Tensor, decay_factors: Tensor | None
    ) -> None:
        """Apply one AdamW step to each run.

        Args:
            gradients: [R, P] gradients.
            learning_rates: [R] learning rates.
            decay_factors: [R] factors of the decoupled weight decay, or None if all are 1.
        """
        self._optimizer.apply_gradients(gradients.unbind(), 1.0)
        if decay_factors is not None:
            self._online.mul_(decay_factors[:, None])
        self._online.addcmul_(self._steps, learning_rates[:, None])

    def update_targets(self, rates: Tensor) -> None:
        """Interpolate each target network by one of the [R] `rates`, which is 0 if none is due."""
        if self._target is not self._online:
            self._target.lerp_(self._online, rates[:, None])
        for name in self._mutable_names:
            if name.startswith("target."):
                target, online = (
                    self._buffers[name],
                    self._buffers["online" + name.removeprefix("target")],
                )
                is_due = (rates > 0).view(-1, *[1] * (target.dim() - 1))
                target.copy_(torch.where(is_due, online, target))
