"""Conversion between a torch `state_dict` and the numpy arrays of a checkpoint."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

import dlx


def export_tensors(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    """Convert tensors to arrays. The array of a CPU tensor shares its memory.

    Args:
        tensors: The `state_dict()` of a network or an optimizer.
    """
    return {name: tensor.numpy(force=True) for name, tensor in tensors.items()}


def load_tensors(tensors: Mapping[str, Tensor], arrays: Mapping[str, np.ndarray]) -> None:
    """Copy checkpoint arrays into the tensors of the same names.

    Args:
        tensors: The `state_dict()` of a network or an optimizer, which is modified in place.
        arrays: A result of `export_tensors`.

    Raises:
        InputError: If the names or the shapes differ.
    """
    for name in sorted({*tensors, *arrays}):
        actual = f"shape {arrays[name].shape}" if name in arrays else "no value"
        expected = f"shape {tuple(tensors[name].shape)}" if name in tensors else "no value"
        if actual != expected:
            raise dlx.InputError(
                f'the saved network does not fit this spec: checkpoint tensor "{name}" has '
                f"{actual}; expected {expected} from policy.network. "
                "Use the domain, encoder, network and head that it was trained with."
            )
        tensors[name].copy_(torch.tensor(arrays[name]))
