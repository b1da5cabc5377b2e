"""Selection of the device and the precision, and transfer of arrays to the device."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

import dlx

type DeviceName = Literal["cpu", "cuda"]
"""The values of `policy.device`."""

type Precision = Literal["auto", "float32", "bfloat16"]
"""The values of `policy.precision` that every device supports."""


def select_device(name: DeviceName, *, is_training: bool) -> torch.device:
    """Return the named device. Without a GPU, inference uses the CPU.

    Args:
        name: The value of `policy.device`.
        is_training: Whether the device is for a learner.

    Raises:
        InputError: If `name` is "cuda" for training, and no GPU is available.
    """
    if name == "cpu" or torch.cuda.is_available():
        return torch.device(name)
    if is_training:
        raise dlx.InputError(
            'policy.device is "cuda", but torch finds no GPU. '
            'Install a CUDA build of torch, or set policy.device to "cpu".'
        )
    return torch.device("cpu")


def select_precision(precision: Precision, device: torch.device, context: dlx.Context) -> str:
    """Resolve `precision` to "float32" or "bfloat16", and record it in the run's provenance.

    Args:
        precision: The value of `policy.precision`. For a resumed run, "auto" is the recorded
            precision, so that the run can continue on another machine. Otherwise it is
            "bfloat16" on a CPU with bfloat16 instructions, and "float32" on any other device.
        device: The device that runs the updates.
        context: The learner's context.
    """
    selected: str = precision
    if precision == "auto":
        selected = context.get_stored_provenance("precision") or _detect_precision(device)
    context.record_provenance("precision", selected)
    return selected


def _detect_precision(device: torch.device) -> str:
    capabilities = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    has_bfloat16 = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    return "bfloat16" if has_bfloat16 else "float32"


def move_to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Convert an array to a tensor on `device`. On the CPU, the two share memory.

    Args:
        array: The array to convert.
        device: The destination.
    """
    if isinstance(array, np.ndarray) and device.type == "cpu":
        return torch.from_numpy(array)  # half the cost of the general case
    # A blocking copy would synchronize with the GPU about a dozen times per update.
    return torch.as_tensor(array).to(device, non_blocking=True)


def is_plain_cpu_tensor(tensor: Tensor) -> bool:
    """Return whether numba kernels, `item` and data-dependent shapes may be applied to `tensor`.

    They fail under `torch.func.vmap`, which batches runs, and on a GPU they synchronize.

    Args:
        tensor: An activation or a parameter.
    """
    return tensor.is_cpu and torch.func.debug_unwrap(tensor, recurse=False) is tensor


def is_array_compatible(tensor: Tensor) -> bool:
    """Return whether numpy can replace torch operators on `tensor`, which cost more if it is small.

    Args:
        tensor: An activation.
    """
    is_constant = not tensor.requires_grad
    return is_constant and tensor.dtype == torch.float32 and is_plain_cpu_tensor(tensor)


def raise_mmap_threshold() -> None:
    """Make glibc reuse freed gradient buffers instead of returning them to the kernel.

    Freeing one large block raises the dynamic mmap threshold of mallopt(3), so that smaller blocks
    stay on the heap. This avoids page faults that cost a quarter of an update, and has no effect
    with other allocators. Call it once before training; inference does not benefit.
    """
    np.empty(31 * 2**20, dtype=np.uint8)
