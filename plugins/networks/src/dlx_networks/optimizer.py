"""AdamW with gradient clipping, on torch's functional API.

`torch.optim.AdamW` imports torch's compiler on first use, which takes longer than a short run,
and its state would still have to be flattened for a checkpoint.
"""

import functools
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam

from dlx_networks.threads import run_concurrently

_MIN_CONCURRENT_ELEMENT_COUNT = 2**18


class AdamW:
    """Adam with decoupled weight decay, and torch's default betas and epsilon.

    Args:
        parameters: Tensors to optimize. Those with `requires_grad=False` are ignored.
        weight_decay: Weight decay coefficient. A schedule may assign the attribute between steps.
        max_gradient_norm: If set, gradients are scaled down to at most this global L2 norm.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        *,
        weight_decay: float = 0.0,
        max_gradient_norm: float | None = None,
    ) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.weight_decay = weight_decay
        self._max_gradient_norm = max_gradient_norm
        self._first_moments = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._second_moments = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._step_counts = [
            torch.zeros((), device=parameter.device) for parameter in self._parameters
        ]
        self._groups = _group_parameters(self._parameters)

    def compute_gradients(self, loss: Tensor) -> Sequence[Tensor]:
        """Return the clipped gradient of each parameter, which is zero for an unused one.

        Args:
            loss: The scalar to differentiate.
        """
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        if self._max_gradient_norm is None:
            return gradients
        norm = torch.nn.utils.get_total_norm(gradients)
        scale = (self._max_gradient_norm / norm).clamp(max=1)
        return [gradient * scale for gradient in gradients]

    @torch.no_grad()
    def apply_gradients(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        """Update the parameters in place by one optimizer step.

        Args:
            gradients: The result of `compute_gradients`.
            learning_rate: Learning rate of this step.
        """
        step = functools.partial(self._step_group, gradients, learning_rate)
        run_concurrently(*(functools.partial(step, indices) for indices in self._groups))

    def _step_group(
        self, gradients: Sequence[Tensor], learning_rate: float, indices: list[int]
    ) -> None:
        adam(
            [self._parameters[index] for index in indices],
            [gradients[index].contiguous() for index in indices],  # The kernel ignores strides.
            [self._first_moments[index] for index in indices],
            [self._second_moments[index] for index in indices],
            [],
            [self._step_counts[index] for index in indices],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=self.weight_decay,
            decoupled_weight_decay=True,
            eps=1e-8,
            maximize=False,
        )

    def state_dict(self) -> dict[str, Tensor]:
        """Return the moments and step counts by checkpoint key, without copying them."""
        groups = {
            "mean": self._first_moments,
            "square": self._second_moments,
            "step": self._step_counts,
        }
        return {
            f"{name}.{index}": tensor
            for name, tensors in groups.items()
            for index, tensor in enumerate(tensors)
        }


def _group_parameters(parameters: Sequence[Tensor]) -> list[list[int]]:
    """Return the indices of `parameters` in two groups of similar size, or in one if they are few.

    A step is limited by memory bandwidth, so more threads gain little.
    """
    sizes = [parameter.numel() for parameter in parameters]
    is_large = sum(sizes) >= _MIN_CONCURRENT_ELEMENT_COUNT and len(sizes) > 1
    groups: list[list[int]] = [[], []] if is_large and parameters[0].is_cpu else [[]]
    for index in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        min(groups, key=lambda group: sum(sizes[each] for each in group)).append(index)
    return groups
