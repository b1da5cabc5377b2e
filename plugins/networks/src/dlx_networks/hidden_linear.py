"""A linear layer whose large CPU products skip zeros and run on several threads."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dlx_networks.device import is_plain_cpu_tensor
from dlx_networks.modes import mark_deterministic
from dlx_networks.sparse import IS_COMPILED, multiply_sparse
from dlx_networks.threads import run_concurrently

# Below either size, the fixed costs of the fast path exceed its savings.
MIN_ROW_COUNT = 64
MIN_MULTIPLICATION_COUNT = 2**22
TILE_MULTIPLICATION_COUNT = 2**25  # A larger product is divided by rows, whatever the thread count.
DENSITY_SAMPLE_SIZE = 2048
# The sparse product wins up to this fraction of non-zero elements. Dense products are relatively
# faster on a CPU with wider vectors than AVX2's, or with matrix instructions.
MAX_SPARSE_DENSITY = 0.75 if torch.backends.cpu.get_cpu_capability() == "AVX2" else 0.2


class HiddenLinear(nn.Linear):
    """An `nn.Linear` that is faster on a CPU if its inputs or its gradients have many zeros."""

    @mark_deterministic
    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight
        if not (
            input.ndim == 2
            and len(input) >= MIN_ROW_COUNT
            and len(input) * weight.numel() >= MIN_MULTIPLICATION_COUNT
            and input.dtype == weight.dtype == torch.float32
            and is_plain_cpu_tensor(input)
            and is_plain_cpu_tensor(weight)
            and not torch.is_autocast_enabled("cpu")
        ):
            return nn.functional.linear(input, weight, self.bias)
        outputs: Tensor = _Linear.apply(input, weight, self.bias)
        return outputs


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        ctx.input_density = _estimate_density(inputs)
        return _multiply(inputs, weight.T, bias, ctx.input_density)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), (grad_outputs,) = ctx.saved_tensors, gradients
        if torch.is_grad_enabled() or not is_plain_cpu_tensor(grad_outputs):  # a second derivative
            return grad_outputs @ weight, grad_outputs.T @ inputs, grad_outputs.sum(dim=0)
        density, input_density = _estimate_density(grad_outputs), ctx.input_density

        def compute_grad_weight() -> Tensor:
            if input_density < min(density - 0.1, MAX_SPARSE_DENSITY):  # A transposition costs 0.1.
                return _multiply(inputs.T, grad_outputs, None, input_density).T.contiguous()
            return _multiply(grad_outputs.T, inputs, None, density)

        if not ctx.needs_input_grad[0]:
            return None, compute_grad_weight(), grad_outputs.sum(dim=0)
        # The other thread starts later, so the caller also computes the bias's gradient.
        (grad_inputs, grad_bias), (grad_weight,) = run_concurrently(
            lambda: [_multiply(grad_outputs, weight, None, density), grad_outputs.sum(dim=0)],
            lambda: [compute_grad_weight()],
        )
        return grad_inputs, grad_weight, grad_bias


def _estimate_density(matrix: Tensor) -> float:
    """Return the fraction of non-zero elements in evenly spaced rows of `matrix`."""
    sample = matrix.numpy()[:: max(matrix.numel() // DENSITY_SAMPLE_SIZE, 1)]
    return float(np.count_nonzero(sample) / sample.size)


def _multiply(left: Tensor, right: Tensor, bias: Tensor | None, density: float) -> Tensor:
    """Return `left @ right + bias`, where `density` is that of `left`."""

    def multiply_rows(rows: Tensor) -> Tensor:
        if density > MAX_SPARSE_DENSITY or not IS_COMPILED:
            return rows @ right if bias is None else torch.addmm(bias, rows, right)
        bias_array = None if bias is None else bias.numpy()
        return torch.from_numpy(multiply_sparse(rows.numpy(), right.numpy(), bias_array))

    tile_count = len(left) * right.numel() // TILE_MULTIPLICATION_COUNT
    if (tile_count := min(tile_count, len(left) // MIN_ROW_COUNT)) < 2:
        return multiply_rows(left)
    tiles = left.tensor_split(tile_count)
    return torch.cat(run_concurrently(*(functools.partial(multiply_rows, rows) for rows in tiles)))
