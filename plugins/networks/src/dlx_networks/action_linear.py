"""A CPU linear layer that applies only one action's weights to each input.

With torch operations, this requires gathering a [B, W, H] copy of the weights, which is slower
than the full product.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import dlx
from dlx_networks.threads import run_concurrently

MIN_CONCURRENT_MULTIPLICATION_COUNT = 2**20


def apply_action_linear(
    hidden: Tensor, weight: Tensor, bias: Tensor, actions: Tensor, *, centered: bool
) -> Tensor:
    """Compute the [B, W] outputs `weight[actions] @ hidden + bias[actions]`.

    Args:
        hidden: [B, H] inputs.
        weight: [A, W, H] weights.
        bias: [A, W] biases.
        actions: [B] action indices.
        centered: Whether to subtract the mean output over all A actions.
    """
    outputs: Tensor = _ActionLinear.apply(hidden, weight, bias, actions, centered)
    return outputs


class _ActionLinear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor, actions: Tensor, centered: bool
    ) -> Tensor:
        upcast_hidden = hidden.to(weight.dtype).contiguous()
        outputs = bias.index_select(0, actions)
        _accumulate_outputs(*_to_arrays(upcast_hidden, weight, actions, outputs))
        mean_weight = weight.mean(dim=0).to(hidden.dtype) if centered else None  # [W, H]
        if mean_weight is not None:
            outputs -= functional.linear(hidden, mean_weight) + bias.mean(dim=0)
        ctx.save_for_backward(hidden, upcast_hidden, weight, actions, mean_weight)
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        hidden, upcast_hidden, weight, actions, mean_weight = ctx.saved_tensors
        grad_outputs = gradients[0].contiguous()  # [B, W]
        grad_mean = None if mean_weight is None else -grad_outputs.to(hidden.dtype)

        def compute_grad_weight() -> list[Tensor]:
            grad_weight, grad_shared = torch.empty_like(weight), torch.zeros_like(weight[0])
            if grad_mean is not None:
                grad_shared = (grad_mean.T @ hidden).to(weight.dtype) / len(weight)
            _write_weight_gradient(
                *_to_arrays(upcast_hidden, actions, grad_outputs, grad_shared, grad_weight)
            )
            return [grad_weight]

        def compute_other_gradients() -> list[Tensor]:
            grad_bias = weight.new_zeros(weight.shape[:2]).index_add_(0, actions, grad_outputs)
            if grad_mean is None:
                grad_hidden = torch.zeros_like(upcast_hidden)
            else:
                grad_hidden = (grad_mean @ mean_weight).to(weight.dtype)
                grad_bias -= grad_bias.mean(dim=0)
            _accumulate_hidden_gradient(*_to_arrays(weight, actions, grad_outputs, grad_hidden))
            return [grad_hidden, grad_bias]

        (grad_weight,), (grad_hidden, grad_bias) = run_concurrently(
            compute_grad_weight,
            compute_other_gradients,
            is_worthwhile=len(actions) * weight[0].numel() >= MIN_CONCURRENT_MULTIPLICATION_COUNT,
        )
        return grad_hidden, grad_weight, grad_bias, None, None


def _to_arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().numpy() for tensor in tensors]


# The kernels iterate in action order, so that each action's weights are read from memory once.
# The `reassoc` flag lets the compiler reorder sums, which vectorization requires.


@dlx.cached(numba.njit, fastmath={"reassoc", "contract"}, nogil=True)
def _accumulate_outputs(
    hidden: dlx.Floats, weight: dlx.Floats, actions: dlx.Ints, outputs: dlx.Floats
) -> None:
    """Add `weight[actions] @ hidden` to `outputs`."""
    for batch_index in np.argsort(actions, kind="mergesort"):
        action = actions[batch_index]
        for output in range(weight.shape[1]):
            total = outputs[batch_index, output]
            for unit in range(weight.shape[2]):
                total += weight[action, output, unit] * hidden[batch_index, unit]
            outputs[batch_index, output] = total


@dlx.cached(numba.njit, fastmath={"reassoc", "contract"}, nogil=True)
def _accumulate_hidden_gradient(
    weight: dlx.Floats, actions: dlx.Ints, grad_outputs: dlx.Floats, grad_hidden: dlx.Floats
) -> None:
    """Add `grad_outputs @ weight[actions]` to `grad_hidden`."""
    for batch_index in np.argsort(actions, kind="mergesort"):
        action = actions[batch_index]
        for output in range(weight.shape[1]):
            gradient = grad_outputs[batch_index, output]
            for unit in range(weight.shape[2]):
                grad_hidden[batch_index, unit] += gradient * weight[action, output, unit]


@dlx.cached(numba.njit, fastmath={"reassoc", "contract"}, nogil=True)
def _write_weight_gradient(
    hidden: dlx.Floats,  # [B, H]
    actions: dlx.Ints,  # [B]
    grad_outputs: dlx.Floats,  # [B, W]
    grad_shared: dlx.Floats,  # [W, H]
    grad_weight: dlx.Floats,  # [A, W, H]
) -> None:
    """Set `grad_weight` to `grad_shared` plus each action's gradient."""
    for action in range(len(grad_weight)):
        batch_indices = np.flatnonzero(actions == action)
        for output in range(grad_weight.shape[1]):
            for unit in range(grad_weight.shape[2]):
                grad_weight[action, output, unit] = grad_shared[output, unit]
            for batch_index in batch_indices:
                gradient = grad_outputs[batch_index, output]
                for unit in range(grad_weight.shape[2]):
                    grad_weight[action, output, unit] += gradient * hidden[batch_index, unit]
