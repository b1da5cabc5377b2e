"""Training mode and seeded sampling, for modules with layers such as dropout and batch norm.

A learner keeps its modules in evaluation mode, and uses training mode only where it computes
gradients. A network for which `is_deterministic` is true needs neither context manager.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import nn

_DETERMINISTIC_FORWARD_METHODS: set[Callable[..., object]] = {
    layer.forward
    for layer in (nn.Sequential, nn.Identity, nn.Linear, nn.LayerNorm, nn.ReLU, nn.GELU, nn.Tanh)
}
_GLOBAL_RNG_LOCK = threading.RLock()  # Threads may share a policy, and all share torch's RNG.


def mark_deterministic[Method: Callable[..., object]](forward: Method) -> Method:
    """Declare that a module's `forward` neither reads `training` nor samples from torch's RNG.

    Args:
        forward: The method to decorate. Submodules are checked separately.
    """
    _DETERMINISTIC_FORWARD_METHODS.add(forward)
    return forward


def is_deterministic(network: nn.Module) -> bool:
    """Return whether every layer is known to be independent of the mode and of torch's RNG.

    Args:
        network: The root module.
    """
    return all(
        type(module).forward in _DETERMINISTIC_FORWARD_METHODS
        or isinstance(module, nn.ModuleList | nn.ModuleDict)
        for module in network.modules()
    )


@contextlib.contextmanager
def use_training_mode(module: nn.Module) -> Iterator[None]:
    """Switch to training mode, and to evaluation mode on exit.

    Args:
        module: The root module.
    """
    module.train()
    try:
        yield
    finally:
        module.eval()


@contextlib.contextmanager
def seed_global_rng(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Seed torch's global RNG, which layers sample from, and restore its state on exit.

    Args:
        rng: Supplies the seed, with one draw.
        device: Its RNG is seeded in addition to the CPU's.
    """
    gpus = [device] if device.type == "cuda" else []
    with _GLOBAL_RNG_LOCK, torch.random.fork_rng(devices=gpus):
        seed = int(rng.integers(2**63))
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield
