"""Labels and directory names of trials, which hold no absolute path."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

TRIALS_DIRECTORY_NAME = "cells"


def format_label(variant: str, axes: Mapping[str, Any]) -> str:
    """Format a trial or a trial group for messages, as in `dqn simulator.domain=cr`.

    Args:
        variant: The name of the variant.
        axes: One value per dotted key.
    """
    return " ".join([variant, *(f"{key}={format_axis_value(axes[key])}" for key in axes)])


def format_axis_value(value: Any) -> str:
    """Return a string unchanged, and any other value as JSON.

    Args:
        value: A TOML value. Its text is part of directory names, so the format must not change.
    """
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def format_trial_directory(variant: str, axes: Mapping[str, Any], seed: int) -> Path:
    """Return the directory of a new trial, relative to the sweep directory.

    Args:
        variant: The name of the variant.
        axes: One value per dotted key.
        seed: The trial's `run.seed`.
    """
    axis_names = [
        f"{_format_file_name(key.rpartition('.')[2])}-{_format_file_name(value)}"
        for key, value in sorted(axes.items())
    ]
    prefix = _format_file_name("_".join(axis_names), max_length=150) + "_" if axis_names else ""
    return Path(TRIALS_DIRECTORY_NAME, _format_file_name(variant), f"{prefix}seed-{seed}")


def relativize_paths(value: Any, base_directory: Path) -> Any:
    """Return `value` with each absolute path in it, at any depth, replaced by a relative one.

    Args:
        value: A TOML value.
        base_directory: The resolved directory of the sweep's spec file.
    """
    if isinstance(value, Mapping):
        return {key: relativize_paths(child, base_directory) for key, child in value.items()}
    if isinstance(value, list):
        return [relativize_paths(child, base_directory) for child in value]
    if not (isinstance(value, str | os.PathLike) and Path(value).is_absolute()):
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    path = Path(value).parent.resolve() / Path(value).name
    if path.parts[:2] == base_directory.parts[:2]:
        return path.relative_to(base_directory, walk_up=True).as_posix()
    # A relative path through the root directory would contain the whole absolute path.
    return f"{path.name}+{_compute_short_hash(str(path))}"


def _format_file_name(value: Any, max_length: int = 40) -> str:
    """Convert `value` to a portable file name, with a hash suffix if the conversion is lossy."""
    text = format_axis_value(value)
    name = re.sub(r"[^a-z0-9_.+-]+", "-", text.lower())[:max_length].strip(".-")
    return name if name and name == text else f"{name}+{_compute_short_hash(text)}"


def _compute_short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
