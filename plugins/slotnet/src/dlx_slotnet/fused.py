"""The CPU fast path of `SlotNetwork` for W = 1: one autograd node, computed with numba.

At this network's size, torch's dispatch and autograd cost more than the matrix products, whose
left factors are mostly zeros. Shapes are as in `network`. D is the number of features per slot,
O of outputs per slot, and G of outputs without a slot.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

import dlx
from dlx_networks.device import is_plain_cpu_tensor
from dlx_networks.sparse import IS_COMPILED, multiply_sparse


class FeatureLayout(NamedTuple):
    """The positions of the two blocks in a feature vector."""

    slot_slice: slice
    slot_shape: tuple[int, ...]  # (K, D)
    global_slice: slice
    is_padded: bool


class _Activations(NamedTuple):
    slot_features: dlx.Floats  # [B * K, D]
    embeddings: dlx.Floats  # [B, K, H]
    summary: list[dlx.Floats]  # the input of each summary layer, and then the context
    projection_weight: dlx.Floats  # the weights of `gate` and `all_kinds`
    projections: dlx.Floats  # [B, H + O + G] their outputs


def supports_fused_outputs(features: Tensor, weight: Tensor) -> bool:
    """Return whether the tensors are float32 on the CPU, and under no transform but one `vmap`.

    Args:
        features: The network's input.
        weight: One of its parameters.
    """
    return (
        IS_COMPILED
        and features.dtype == weight.dtype == torch.float32
        and not (features.requires_grad or torch.is_autocast_enabled("cpu"))
        and (is_plain_cpu_tensor(features) or _is_stacked_cpu_tensor(features))
        and (is_plain_cpu_tensor(weight) or _is_stacked_cpu_tensor(weight))
    )


def _is_stacked_cpu_tensor(tensor: Tensor) -> bool:
    inner = torch.func.debug_unwrap(tensor, recurse=False)
    return inner.ndim > tensor.ndim and is_plain_cpu_tensor(inner)


def compute_fused_outputs(layout: FeatureLayout, *tensors: Tensor) -> Tensor:
    """Return the [B, A + S] outputs, which have a first derivative in the parameters.

    Args:
        layout: The layout of the features.
        *tensors: The [B, F] features, the network's `output_order`, and then the weight and the
            bias of `code`, of each layer of `summary`, and of `gate`, `slot_actions` and
            `all_kinds`. `supports_fused_outputs` holds for them.
    """
    outputs: Tensor
    if not (is_plain_cpu_tensor(tensors[0]) and is_plain_cpu_tensor(tensors[2])):
        outputs = _StackedNetworks.apply(layout, *tensors)
    elif torch.is_grad_enabled():
        outputs = _FusedNetwork.apply(layout, *tensors)
    else:
        outputs = torch.from_numpy(_run_forward(layout, *map(Tensor.numpy, tensors))[0])
    return outputs


class _FusedNetwork(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layout: FeatureLayout, *tensors: Tensor) -> Tensor:
        outputs, ctx.activations = _run_forward(layout, *map(Tensor.numpy, tensors))
        ctx.save_for_backward(*tensors[1:])
        return torch.from_numpy(outputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        arrays = map(Tensor.numpy, (gradients[0].contiguous(), *ctx.saved_tensors))
        return None, None, None, *map(torch.from_numpy, _run_backward(ctx.activations, *arrays))


class _StackedNetworks(torch.autograd.Function):
    """Exists for its `vmap` rule, since a loop over the runs is faster than batched operators."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        """Save nothing. `torch.func` accepts only a function that defines this method."""

    @staticmethod
    def vmap(info: Any, in_dims: Any, layout: FeatureLayout, *tensors: Tensor) -> Any:
        stacked = [
            _move_run_axis(each, dim, info.batch_size)
            for each, dim in zip(tensors, in_dims[1:], strict=True)
        ]
        return _FusedRuns.apply(layout, torch.is_grad_enabled(), *stacked), 0


def _move_run_axis(tensor: Tensor, dim: int | None, run_count: int) -> Tensor:
    if dim is None:
        return tensor.expand(run_count, *tensor.shape)
    return tensor.movedim(dim, 0) if dim else tensor


class _FusedRuns(torch.autograd.Function):
    """`_FusedNetwork` for tensors with a leading run axis, as one node for all runs."""

    @staticmethod
    def forward(ctx: Any, layout: FeatureLayout, needs_gradient: bool, *tensors: Tensor) -> Tensor:
        runs = zip(*map(Tensor.numpy, tensors), strict=True)
        outputs, ctx.activations = [], []
        for run in runs:
            run_outputs, activations = _run_forward(layout, *run)
            outputs.append(run_outputs)
            # Without a backward pass, the next run reuses this memory while it is in the cache.
            ctx.activations.append(activations if needs_gradient else None)
        ctx.save_for_backward(*tensors[1:])
        return torch.from_numpy(np.stack(outputs))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        arrays = map(Tensor.numpy, (gradients[0].contiguous(), *ctx.saved_tensors))
        columns = zip(*map(_run_backward, ctx.activations, *arrays, strict=True), strict=True)
        return None, None, None, None, *(torch.from_numpy(np.array(each)) for each in columns)


def _run_forward(
    layout: FeatureLayout, features: dlx.Floats, order: Any, *parameters: dlx.Floats
) -> tuple[dlx.Floats, _Activations]:
    code_weight, *summary_weights, gate_weight, slot_weight, kinds_weight = parameters[::2]
    code_bias, *summary_biases, gate_bias, slot_bias, kinds_bias = parameters[1::2]
    slot_count, slot_size = layout.slot_shape
    slot_features = features[:, layout.slot_slice].reshape(-1, slot_size)
    embeddings = multiply_sparse(slot_features, code_weight.T, code_bias, relu=True)
    if layout.is_padded:
        embeddings[~slot_features.any(axis=1)] = 0
    embeddings = embeddings.reshape(len(features), slot_count, len(code_bias))
    pooled = np.zeros((len(features), len(code_bias)), dtype=np.float32)
    _pool_slots(embeddings, pooled)
    summary = [np.concatenate([pooled, features[:, layout.global_slice]], axis=1)]
    for weight, bias in zip(summary_weights, summary_biases, strict=True):
        summary.append(multiply_sparse(summary[-1], weight.T, bias, relu=True))
    weight = np.concatenate([gate_weight, kinds_weight])
    projections = multiply_sparse(summary[-1], weight.T, np.concatenate([gate_bias, kinds_bias]))
    column_count = (slot_count - 1) * len(slot_bias) + len(kinds_bias)
    columns = np.empty((len(features), column_count), dtype=np.float32)
    _write_columns(embeddings, projections, slot_weight.copy(), slot_bias, columns)
    activations = _Activations(slot_features, embeddings, summary, weight, projections)
    return columns.take(order, axis=1), activations


@np.errstate(all="ignore")  # The learner reports divergence.
def _run_backward(
    activations: _Activations, grad_outputs: dlx.Floats, order: Any, *parameters: dlx.Floats
) -> list[dlx.Floats]:
    """Return the gradient of each of `parameters`."""
    slot_features, embeddings, summary, weight, projections = activations
    _, *summary_weights, _, slot_weight, _ = parameters[::2]
    slot_output_count, embedding_size = slot_weight.shape
    grad_embeddings, grad_hidden, grad_slot_weight = _backpropagate_columns(
        embeddings, projections, slot_weight.copy(), order, grad_outputs
    )
    grad_weight, grad_bias = _compute_linear_gradients(summary[-1], grad_hidden)
    gradients = [
        *(grad_weight[:embedding_size], grad_bias[:embedding_size]),
        *(grad_slot_weight, grad_bias[embedding_size:][:slot_output_count].copy()),
        *(grad_weight[embedding_size:], grad_bias[embedding_size:]),
    ]
    for index in reversed(range(len(summary_weights))):
        grad_hidden = multiply_sparse(grad_hidden, weight)
        grad_hidden *= summary[index + 1] > 0
        gradients[:0] = _compute_linear_gradients(summary[index], grad_hidden)
        weight = summary_weights[index]
    grad_pooled = multiply_sparse(grad_hidden, weight[:, :embedding_size])
    _backpropagate_pooling(embeddings, summary[0], grad_pooled, grad_embeddings)
    grad_code = grad_embeddings.reshape(-1, embedding_size)
    return [*_compute_linear_gradients(slot_features, grad_code), *gradients]


def _compute_linear_gradients(
    inputs: dlx.Floats, grad_outputs: dlx.Floats
) -> tuple[dlx.Floats, dlx.Floats]:
    """Return the gradients of a linear layer's weight and bias."""
    grad_weight = np.ascontiguousarray(multiply_sparse(inputs.T, grad_outputs).T)
    return grad_weight, np.ones(len(inputs), dtype=np.float32) @ grad_outputs  # faster than `sum`


@dlx.cached(numba.njit)
def _pool_slots(embeddings: dlx.Floats, pooled: dlx.Floats) -> None:
    """Raise the [B, H] `pooled` to the maxima of the [B, K, H] `embeddings`."""
    batch_size, slot_count, embedding_size = embeddings.shape
    for state in range(batch_size):
        for slot in range(slot_count):
            for unit in range(embedding_size):
                embedding, maximum = embeddings[state, slot, unit], pooled[state, unit]
                pooled[state, unit] = max(maximum, embedding)


@dlx.cached(numba.njit)
def _backpropagate_pooling(
    embeddings: dlx.Floats, pooled: dlx.Floats, grad_pooled: dlx.Floats, gradients: dlx.Floats
) -> None:
    """Move `grad_pooled` to the `gradients` of the first maximal slot, and apply the ReLU's."""
    zero = np.float32(0)
    for state in range(len(embeddings)):
        for slot in range(embeddings.shape[1]):
            for unit in range(embeddings.shape[2]):
                embedding, remainder = embeddings[state, slot, unit], grad_pooled[state, unit]
                share = remainder if embedding == pooled[state, unit] else zero
                grad_pooled[state, unit] = remainder - share
                gradient = gradients[state, slot, unit] + share
                gradients[state, slot, unit] = gradient if embedding > 0 else zero


# The `reassoc` flag lets the compiler reorder sums, which vectorization requires.
@dlx.cached(numba.njit, fastmath={"reassoc", "contract"})
def _write_columns(
    embeddings: dlx.Floats,
    projections: dlx.Floats,
    weight: dlx.Floats,
    bias: dlx.Floats,
    columns: dlx.Floats,
) -> None:
    """Write the [B, K * O + G] `columns`, given the parameters of `slot_actions`."""
    (batch_size, slot_count, embedding_size), output_count = embeddings.shape, len(weight)
    global_count = projections.shape[1] - embedding_size - output_count
    gated_weight = np.empty(embedding_size, dtype=np.float32)
    for state in range(batch_size):
        for output in range(output_count):
            for unit in range(embedding_size):
                gate = projections[state, unit] + np.float32(1)
                gated_weight[unit] = gate * weight[output, unit]
            offset = bias[output] + projections[state, embedding_size + output]
            for slot in range(slot_count):
                total = offset
                for unit in range(embedding_size):
                    total += embeddings[state, slot, unit] * gated_weight[unit]
                columns[state, slot * output_count + output] = total
        for index in range(-global_count, 0):
            columns[state, index] = projections[state, index]


@dlx.cached(numba.njit, fastmath={"contract"})
def _backpropagate_columns(
    embeddings: dlx.Floats,
    projections: dlx.Floats,
    weight: dlx.Floats,
    order: dlx.Ints,
    grad_outputs: dlx.Floats,
) -> tuple[dlx.Floats, dlx.Floats, dlx.Floats]:
    """Return the gradients of the first three arguments, given that of the reordered columns."""
    (batch_size, slot_count, embedding_size), output_count = embeddings.shape, len(weight)
    grad_embeddings = np.zeros(embeddings.shape, dtype=np.float32)
    grad_projections = np.zeros(projections.shape, dtype=np.float32)
    grad_weight = np.zeros(weight.shape, dtype=np.float32)
    grad_gated_weight = np.empty(weight.shape, dtype=np.float32)
    for state in range(batch_size):
        grad_gated_weight.fill(0)
        for index in range(len(order)):
            gradient = grad_outputs[state, index]
            slot, output = divmod(np.uint32(order[index]), np.uint32(output_count))
            if slot >= slot_count:
                column = order[index] - (slot_count - 1) * output_count
                grad_projections[state, embedding_size + column] = gradient
                continue
            grad_projections[state, embedding_size + output] += gradient
            for unit in range(embedding_size):
                gated_weight = (projections[state, unit] + np.float32(1)) * weight[output, unit]
                grad_embeddings[state, slot, unit] += gradient * gated_weight
                grad_gated_weight[output, unit] += gradient * embeddings[state, slot, unit]
        for row in range(output_count):
            for unit in range(embedding_size):
                gradient = grad_gated_weight[row, unit]
                grad_projections[state, unit] += gradient * weight[row, unit]
                grad_weight[row, unit] += gradient * (projections[state, unit] + np.float32(1))
    return grad_embeddings, grad_projections, grad_weight
