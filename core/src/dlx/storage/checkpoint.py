"""A state dictionary as one safetensors file, so that a single rename replaces all of it.

Arrays are the file's tensors. The rest is JSON in its metadata, where each array is replaced by
`{"__tensor__": name}`. Nothing is pickled.
"""

import hashlib
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from dlx.array_types import StateDict
from dlx.errors import InputError

TENSOR_KEY = "__tensor__"


def serialize_checkpoint(state: StateDict) -> bytes:
    state_json, tensors = _split_state(state)
    metadata = {"state": state_json, "crc32": _compute_checksum(state_json, tensors)}
    return safetensors.numpy.save(tensors, metadata)


def compute_state_hash(state: StateDict) -> str:
    state_json, tensors = _split_state(state)
    digest = hashlib.sha256(state_json.encode())
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()


def read_checkpoint(path: Path) -> StateDict:
    try:
        with safetensors.safe_open(path, framework="np") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata.get("crc32") != _compute_checksum(metadata.get("state", ""), tensors):
            raise ValueError("its checksum does not match")
    except (OSError, ValueError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{path} is corrupt: {error}. Restore it from a backup, or run the spec again."
        ) from error
    state: StateDict = json.loads(
        metadata["state"], object_hook=lambda node: tensors.get(node.get(TENSOR_KEY), node)
    )
    return state


def extract_inference_state(trainer_state: StateDict) -> StateDict:
    """Return the part of a trainer's state that a finished run keeps."""
    return {
        name: {key: value for key, value in state.items() if key != "training"}
        for name, state in trainer_state.items()
        if name.partition(".")[0] in ("progress", "policy", "encoder")
    }


def has_training_state(trainer_state: StateDict) -> bool:
    return "generators" in trainer_state


def _split_state(state: StateDict) -> tuple[str, dict[str, np.ndarray]]:
    tensors: dict[str, np.ndarray] = {}

    def extract_arrays(value: Any, path: str) -> Any:
        if isinstance(value, dict):
            return {key: extract_arrays(child, f"{path}/{key}") for key, child in value.items()}
        if isinstance(value, np.ndarray):
            tensors[path] = np.asarray(value, order="C")
            return {TENSOR_KEY: path}
        return value.item() if isinstance(value, np.generic) else value

    return json.dumps(extract_arrays(state, "")), tensors


def _compute_checksum(state_json: str, tensors: dict[str, np.ndarray]) -> str:
    checksum = zlib.crc32(state_json.encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(np.uint8).data, checksum)
    return f"{checksum:08x}"
