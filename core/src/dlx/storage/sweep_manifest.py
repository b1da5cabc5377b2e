"""`sweep.json`, the file that identifies a sweep directory."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import attrs

from dlx.storage.files import report_corruption, write_json_file
from dlx.storage.migrations import FileFormat

SWEEP_FORMAT = FileFormat()


@attrs.frozen
class TrialEntry:
    """One run of a sweep."""

    variant: str
    axes: Mapping[str, Any]  # its value of each axis
    seed: int
    directory: Path  # relative to the sweep directory
    is_done: bool

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Return the entry for an element `data` of `cells`."""
        if not (isinstance(data["variant"], str) and isinstance(data["seed"], int)):
            raise TypeError('a trial\'s "variant" must be a string, and its "seed" an integer')
        axes, directory = {**data["axes"]}, Path(data["folder"])
        return cls(data["variant"], axes, data["seed"], directory, data["done"])

    def to_json(self) -> dict[str, Any]:
        """Return the element of `cells`."""
        return {
            "variant": self.variant,
            "axes": self.axes,
            "seed": self.seed,
            "folder": self.directory.as_posix(),
            "done": self.is_done,
        }


@attrs.frozen
class SweepManifest:
    """The variants, axes and trials of a sweep."""

    FILE_NAME: ClassVar = "sweep.json"

    name: str
    variants: Sequence[str]
    axes: Mapping[str, Sequence[Any]]  # the values of each axis, by dotted key
    trials: Sequence[TrialEntry]
    implied_options: Mapping[str, Any] = attrs.Factory(dict)  # which its trials inherit

    @classmethod
    def read(cls, directory: str | os.PathLike[str]) -> Self:
        """Read the manifest in `directory`. Raise InputError if it is corrupt or too new."""
        path = Path(directory, cls.FILE_NAME)
        with report_corruption(path, "Repeat dlx sweep, which rewrites it."):
            text = path.read_text(encoding="utf-8-sig")
            document = SWEEP_FORMAT.migrate({**json.loads(text)}, path)
            trials = [TrialEntry.from_json(entry) for entry in document["cells"]]
            variants, axes = [*document["variants"]], {**document["axes"]}
            implied_options = {**document.get("implied_options", {})}
            return cls(document["name"], variants, axes, trials, implied_options)

    def write(self, directory: str | os.PathLike[str]) -> None:
        """Write the manifest to `directory` atomically."""
        document = {
            "format": SWEEP_FORMAT.version,
            "name": self.name,
            "variants": self.variants,
            "axes": self.axes,
            "cells": [trial.to_json() for trial in self.trials],
            "implied_options": self.implied_options,
        }
        write_json_file(Path(directory, self.FILE_NAME), document)
