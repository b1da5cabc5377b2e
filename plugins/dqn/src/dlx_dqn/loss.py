"""The temporal-difference (TD) loss of a minibatch, as a function of tensors."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import torch
from torch import Tensor, nn

from dlx_dqn.modules import FunctionCaller
from dlx_dqn.parts import (
    Minibatch,
    QEstimate,
    Target,
    TdTarget,
    TransitionEstimates,
    TransitionTarget,
)
from dlx_networks.device import is_plain_cpu_tensor
from dlx_networks.threads import run_concurrently

type QFunction = Callable[[Tensor, Tensor], QEstimate]
"""Maps [B, F] features and a [B, A] action mask to Q-value estimates."""

type TargetFunction = Callable[[TransitionEstimates], TdTarget]


def compute_td_loss(
    batch: Minibatch,
    online: QFunction,
    target: QFunction | None,
    compute_target: TargetFunction,
    *,
    use_bfloat16: bool,
    use_training_mode: Callable[[], contextlib.AbstractContextManager[None]],
    is_concurrent: bool = False,
) -> tuple[Tensor, Tensor]:
    """Compute the Q-learning loss of each transition (Mnih et al., 2015).

    Args:
        batch: The transitions.
        online: The online network, through which the gradient flows.
        target: The target network, or None if it equals `online`, which saves a forward pass.
        compute_target: The result of `create_target_function`.
        use_bfloat16: Whether the forward passes use bfloat16 matrix products.
        use_training_mode: Returns the context of the prediction and the loss, but not the target.
        is_concurrent: Whether the target may be computed on another thread than the prediction.

    Returns:
        [B] losses and [B] non-negative errors, as the head defines them.
    """
    device, next_inputs = batch.features.device, (batch.next_features, batch.next_action_mask)

    def predict() -> tuple[Any, ...]:
        with _use_precision(device, use_bfloat16=use_bfloat16), use_training_mode():
            current_q = online(batch.features, batch.action_mask)
            return current_q, current_q.gather_outputs(batch.action)  # [B, W]

    def bootstrap() -> tuple[Any, ...]:
        with _use_precision(device, use_bfloat16=use_bfloat16):
            next_online_q = online(*next_inputs)
            next_target_q = next_online_q if target is None else target(*next_inputs)
            # `current_q` holds outputs with a gradient, so the target gets estimates of its own.
            online_q, target_q = (
                attrs.evolve(estimate, features=batch.features, action_mask=batch.action_mask)
                for estimate in (next_online_q, next_target_q)
            )
            estimates = TransitionEstimates(batch, online_q, target_q, next_online_q, next_target_q)
            return estimates, compute_target(estimates)

    (current_q, predicted), (estimates, td_target) = run_concurrently(
        predict, bootstrap, is_worthwhile=is_concurrent and is_plain_cpu_tensor(batch.features)
    )
    with use_training_mode():
        # `isinstance` with the protocol `TransitionHead` is slower.
        if compute_losses := getattr(current_q.head, "compute_losses", None):
            losses, errors = compute_losses(estimates._replace(online_q=current_q), td_target)
        else:
            losses, errors = current_q.head.loss(predicted, *td_target)
    return losses, errors


def _use_precision(
    device: torch.device, *, use_bfloat16: bool
) -> contextlib.AbstractContextManager[object]:
    # Entering a disabled autocast costs 2% of a small network's update.
    if use_bfloat16 or torch.is_autocast_enabled(device.type):
        return torch.autocast(device.type, torch.bfloat16, enabled=use_bfloat16)
    return contextlib.nullcontext()


def create_target_function(
    component: Target | TransitionTarget,
    online_modules: Mapping[str, nn.Module],
    *,
    skip_terminal: bool = False,
) -> TargetFunction:
    """Return a function whose result has a gradient in the parameters of `component` only.

    Args:
        component: The `target` component.
        online_modules: The online network, and its head if that is a module.
        skip_terminal: Whether a `Target` on the CPU receives only the non-terminal next states.
    """
    if isinstance(component, TransitionTarget):
        compute_target: TargetFunction = component.compute_target
    else:
        bootstrap = _compute_nonterminal_target if skip_terminal else _compute_bootstrap_target
        compute_target = functools.partial(bootstrap, component)
    if not isinstance(component, nn.Module):
        return compute_target
    caller = FunctionCaller(online_modules)

    @torch.enable_grad()
    def compute_target_with_gradient(estimates: TransitionEstimates) -> TdTarget:
        # The estimates are lazy, so their forward passes run within the component.
        detached = {name: parameter.detach() for name, parameter in caller.named_parameters()}
        td_target: TdTarget = torch.func.functional_call(
            caller, detached, (compute_target, estimates)
        )
        return td_target

    return compute_target_with_gradient


def _compute_bootstrap_target(component: Target, estimates: TransitionEstimates) -> TdTarget:
    next_outputs = component(estimates.next_online_q, estimates.next_target_q)
    return TdTarget(next_outputs, estimates.batch.reward, estimates.batch.discount)


def _compute_nonterminal_target(component: Target, estimates: TransitionEstimates) -> TdTarget:
    """Compute the target with next outputs of 0 where the discount is 0, which saves their pass."""
    batch, _, _, online_q, target_q = estimates
    if not (is_plain_cpu_tensor(batch.discount) and len(rows := batch.discount.nonzero()[:, 0])):
        return _compute_bootstrap_target(component, estimates)
    inputs: dict[str, Any] = {
        "features": batch.next_features.index_select(0, rows),
        "action_mask": batch.next_action_mask.index_select(0, rows),
    }
    selected_q = attrs.evolve(online_q, **inputs)
    outputs = component(
        selected_q, selected_q if target_q is online_q else attrs.evolve(target_q, **inputs)
    )
    next_outputs = outputs.new_zeros(len(batch.discount), *outputs.shape[1:])
    return TdTarget(next_outputs.index_copy_(0, rows, outputs), batch.reward, batch.discount)
