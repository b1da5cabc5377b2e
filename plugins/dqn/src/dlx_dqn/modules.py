"""Construction and serialization of the learner's components that are torch modules."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn

import dlx
from dlx_networks.modes import seed_global_rng
from dlx_networks.serialization import export_tensors, load_tensors


class FunctionCaller(nn.ModuleDict):
    """Lets `functional_call` apply to any function that uses the child modules."""

    def forward(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)


def build_component[Component](
    context: dlx.Context, name: str, options: dlx.Options[Component], device: torch.device
) -> Component:
    """Build a nested component. A module is seeded, on `device` and in evaluation mode.

    Args:
        context: The learner's context.
        name: The component's key.
        options: The component's options.
        device: The learner's device.
    """
    # Spawning does not advance the stream, which the component itself may draw from.
    (rng,) = context.part(name).rng.spawn(1)
    with seed_global_rng(rng, torch.device("cpu")):
        component = context.build(name, options)
    if isinstance(component, nn.Module):
        component.to(device).eval()
    elif _has_trainable_attribute(component) and not isinstance(component, dlx.Stateful):
        raise dlx.InputError(
            f"{context.name}.{name} holds parameters that would be neither trained nor saved. "
            f"Make {type(component).__name__} a subclass of torch.nn.Module."
        )
    return component


def _has_trainable_attribute(component: object) -> bool:
    values = getattr(component, "__dict__", {}).values()
    holder = nn.ParameterList(each for each in values if isinstance(each, nn.Module | nn.Parameter))
    return any(parameter.requires_grad for parameter in holder.parameters())


def select_modules(**components: object) -> dict[str, nn.Module]:
    """Return those of `components` that are modules, by name."""
    return {name: each for name, each in components.items() if isinstance(each, nn.Module)}


def export_modules(modules: Mapping[str, nn.Module], prefix: str = "") -> dlx.StateDict:
    """Return the tensors of each of `modules`, under `prefix` followed by its name."""
    return {prefix + name: export_tensors(module.state_dict()) for name, module in modules.items()}


def load_modules(modules: Mapping[str, nn.Module], state: dlx.StateDict, prefix: str = "") -> None:
    """Load a result of `export_modules`. A module that `state` lacks keeps its tensors."""
    for name, module in modules.items():
        if prefix + name in state:
            load_tensors(module.state_dict(), state[prefix + name])
