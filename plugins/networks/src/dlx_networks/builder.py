"""Network construction: state outputs for every network, and seeded initialization."""

import contextlib
import copy
import math
import threading
from collections.abc import Callable, Iterator, Mapping

import attrs
import numpy as np
import torch
from torch import Tensor, nn

import dlx
from dlx_networks.memory import convert_allocation_errors, count_parameter_bytes, validate_memory
from dlx_networks.modes import seed_global_rng
from dlx_networks.outputs import Outputs, split_outputs, to_outputs
from dlx_networks.spec import NetworkOptions, NetworkSpec

_MAX_UNMEASURED_BYTES = 64 * 2**20
"""A network with more parameters than this is measured before they are initialized."""

type MemoryEstimator = Callable[[nn.Module], Mapping[str, int]]
"""Maps a network to the argument of `memory.validate_memory`."""


def build_seeded_network(
    options: NetworkOptions,
    spec: NetworkSpec,
    rng: np.random.Generator,
    device: torch.device,
    estimate_memory: MemoryEstimator | None = None,
) -> nn.Module:
    """Build a network in evaluation mode, whose initial parameters depend only on `rng`.

    Args:
        options: The `network` component.
        spec: The required inputs and outputs.
        rng: Supplies the seed. torch's global RNG, which layers sample from, is left unchanged.
        device: Where to move the network after it is initialized on the CPU.
        estimate_memory: Estimates the caller's needs. By default, one copy of the parameters.

    Raises:
        InputError: If the estimate exceeds the memory limit.
    """
    estimate_memory = estimate_memory or _estimate_parameter_memory
    cpu, initial_rng = torch.device("cpu"), copy.deepcopy(rng)
    try:
        with seed_global_rng(rng, cpu), _limit_parameter_bytes(), convert_allocation_errors():
            network = build_network(options, spec)
        validate_memory(estimate_memory(network))
    except MemoryError:
        # The meta device allocates nothing, but some of its operators import torch's compiler.
        with seed_global_rng(copy.deepcopy(rng), cpu), torch.device("meta"):
            validate_memory(estimate_memory(build_network(options, spec)))
        with seed_global_rng(initial_rng, cpu), convert_allocation_errors():
            network = build_network(options, spec)
    return network.to(device).eval()


def _estimate_parameter_memory(network: nn.Module) -> dict[str, int]:
    return {"policy.network": count_parameter_bytes(network)}


@contextlib.contextmanager
def _limit_parameter_bytes() -> Iterator[None]:
    """Raise MemoryError once this thread has registered parameters of `_MAX_UNMEASURED_BYTES`.

    A layer registers a parameter before it initializes it, which is what commits the memory.
    """
    thread_id, byte_count = threading.get_ident(), 0

    def count_parameter(_module: nn.Module, _name: str, parameter: Tensor) -> None:
        nonlocal byte_count
        if threading.get_ident() == thread_id:
            byte_count += parameter.nbytes
            if byte_count > _MAX_UNMEASURED_BYTES:
                raise MemoryError

    with nn.modules.module.register_module_parameter_registration_hook(count_parameter):
        yield


def build_network(options: NetworkOptions, spec: NetworkSpec) -> nn.Module:
    """Build a network that satisfies `spec`, whether or not it implements state outputs.

    Args:
        options: The `network` component.
        spec: The required inputs and outputs.
    """
    if not spec.state_output_size or getattr(options, "has_state_outputs", False):
        return options.build(spec)
    return build_with_pseudo_actions(options, spec)


def build_with_pseudo_actions(options: NetworkOptions, spec: NetworkSpec) -> nn.Module:
    """Build a network with additional actions, whose outputs become its state outputs.

    Args:
        options: The `network` component, which is built with `state_output_size=0`.
        spec: The required inputs and outputs. `state_output_size` is at least 1.
    """
    pseudo_action_count = math.ceil(spec.state_output_size / spec.action_output_size)
    names = ["value", *(f"value_{index}" for index in range(1, pseudo_action_count))]
    actions = [*spec.actions, *(dlx.Action(name, kind=name) for name in names)]
    network = options.build(attrs.evolve(spec, actions=actions, state_output_size=0))
    action_shape = len(spec.actions), spec.action_output_size
    column_count = math.prod(action_shape) + spec.state_output_size

    def extract_state_outputs(_: nn.Module, _inputs: object, result: Tensor | Outputs) -> Outputs:
        columns = to_outputs(result).to_tensor().flatten(start_dim=1)
        return split_outputs(columns[:, :column_count], action_shape)

    # A wrapper module would add a prefix to the parameter names, which are checkpoint keys.
    network.register_forward_hook(extract_state_outputs)
    return network
