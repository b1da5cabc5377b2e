"""Network specs, and dense reference implementations of the optimized computations."""

import attrs
import torch
from torch import nn
from torch.nn import functional

import dlx
from dlx_networks.spec import NetworkSpec

BATCH_SIZE, FEATURE_COUNT, ACTION_COUNT = 9, 5, 4
OUTPUT_METHODS = [
    "to_tensor",
    "gather_actions",
    "gather_centered",
    "compute_scores",
    "compute_unnormalized_scores",
]


class PlainNetwork(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.action_shape = len(spec.actions), spec.action_output_size
        self.projection = spec.linear(spec.layout.size, len(spec.actions) * spec.action_output_size)

    def forward(self, features):
        return self.projection(features).view(-1, *self.action_shape)


@attrs.frozen
class Plain:
    """A third-party network that returns a [B, A, W] tensor and ignores `state_output_size`."""

    def build(self, spec):
        return PlainNetwork(spec)


def create_network_spec(action_output_size, state_output_size=0):
    return NetworkSpec(
        layout=dlx.Layout({"features": (FEATURE_COUNT,)}),
        actions=[dlx.Action(str(index), "any") for index in range(ACTION_COUNT)],
        action_output_size=action_output_size,
        state_output_size=state_output_size,
    )


def compute_stream_columns(stream, inputs):
    """Return the [B, A * W + S] full product of the output layer of `stream`."""
    return stream[-1].linear(stream[:-1](inputs))


def compute_dueling_outputs(network, features, action_output_size):
    """Return the [B, A, W] tensor V + A - mean(A) of a dueling network without state outputs."""
    if hasattr(network, "inner"):
        columns = compute_stream_columns(network.inner, features)
        advantages, value = columns.tensor_split([-action_output_size], dim=1)
    else:
        hidden = network.shared(features)
        advantages, value = compute_stream_columns(network.advantage, hidden), network.value(hidden)
    advantages = advantages.view(len(features), -1, action_output_size)
    return value[:, None] + advantages - advantages.mean(dim=1, keepdim=True)


def compute_pairwise_quantile_loss(quantiles, targets, kappa):
    errors = targets[:, None, :] - quantiles[:, :, None]  # [B, N, M]
    levels = (torch.arange(quantiles.shape[1])[:, None] + 0.5) / quantiles.shape[1]
    huber = functional.smooth_l1_loss(errors, 0 * errors.detach(), reduction="none", beta=kappa)
    return ((levels - (errors < 0).float()).abs() * huber).mean(dim=2).sum(dim=1)


def assert_values_and_gradients_close(actual, expected, parameters, **tolerances):
    torch.testing.assert_close(actual, expected, **tolerances)
    output_gradient, parameters = torch.randn_like(expected), list(parameters)
    gradients = [
        torch.autograd.grad(result, parameters, output_gradient, materialize_grads=True)
        for result in (actual, expected)
    ]
    torch.testing.assert_close(*gradients, **tolerances)


def assert_method_matches_dense(method, outputs, dense, parameters):
    """Compare one of `OUTPUT_METHODS` of `outputs` with its definition on the tensor `dense`."""
    # The last action is never selected, so its gradient comes from the mean alone.
    actions = torch.randint(ACTION_COUNT - 1, (BATCH_SIZE,))
    weights, gathered = torch.rand(dense.shape[2]), dense[range(BATCH_SIZE), actions]
    arguments, expected = {
        "to_tensor": ((), dense),
        "gather_actions": ((actions,), gathered),
        "gather_centered": ((actions,), gathered - dense.mean(dim=1)),
        "compute_scores": ((weights,), dense @ weights),
        "compute_unnormalized_scores": ((weights,), dense @ weights),
    }[method]
    actual = getattr(outputs, method)(*arguments)
    if method == "compute_unnormalized_scores":
        actual, expected = actual.diff(), expected.diff()
    assert_values_and_gradients_close(actual, expected, parameters)
