"""Rejection of sizes that exceed the memory, before the operating system kills the process."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
lazy import resource

import torch
from torch import nn

import dlx

FLOAT_SIZE = 4  # bytes per float32
CHECKPOINT_COPY_COUNT = 3  # the state, the bytes of each array and the serialized file
_CGROUP_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def get_memory_limit() -> float:
    """Return the bytes that this process may use: the physical memory, or a lower limit."""
    if sys.platform == "win32":  # Windows does not overcommit, so the allocation itself fails.
        return math.inf
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space)
    for file in _CGROUP_LIMIT_FILES:
        with contextlib.suppress(OSError, ValueError):  # The file is absent, or holds "max".
            limits.append(int(Path(file).read_bytes()))
    return min(limits)


def count_parameter_bytes(module: nn.Module) -> int:
    """Return the total size of the parameters of `module`, which may be on the meta device."""
    return sum(parameter.nbytes for parameter in module.parameters())


def count_activations(network: nn.Module) -> int:
    """Return the values per state that a backward pass needs: each linear layer's inputs."""
    return sum(each.in_features for each in network.modules() if isinstance(each, nn.Linear))


def validate_memory(byte_counts: Mapping[str, int]) -> None:
    """Raise InputError, naming the largest requirement, if the total exceeds the memory limit.

    Args:
        byte_counts: Required bytes, by the dotted key of the option that determines them.
    """
    total, limit = sum(byte_counts.values()), get_memory_limit()
    if total > limit:
        key = max(byte_counts, key=byte_counts.__getitem__)
        raise dlx.InputError(
            f"{key} is too large: it requires {byte_counts[key] / 1e9:,.1f} GB of memory "
            f"({total / 1e9:,.1f} GB in total), and the limit is {limit / 1e9:,.1f} GB. Reduce it."
        )


@contextlib.contextmanager
def convert_allocation_errors() -> Iterator[None]:
    """Convert torch's allocation failures to MemoryError, which dlx reports as one message."""
    try:
        yield
    except RuntimeError as error:
        # The CPU allocator has no exception class of its own.
        if isinstance(error, torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
            raise MemoryError("torch cannot allocate a tensor") from error
        raise
