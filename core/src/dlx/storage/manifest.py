"""`run.json`, the file that identifies a run directory."""

import functools
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, NamedTuple, Self

import attrs
from attrs.validators import deep_mapping, instance_of, optional

from dlx.spec.merge import flatten_mapping
from dlx.storage.files import read_json_file, read_toml_file, report_corruption, write_json_file
from dlx.storage.input_files import INPUTS_DIRECTORY_NAME, get_format_1_copy_path
from dlx.storage.migrations import Document, FileFormat

RUN_FORMAT_VERSION = 2
SPEC_FILE_NAME = "spec.toml"

_STRING_MAPPING = deep_mapping(instance_of(str), instance_of(str), instance_of(dict))


class InputEntry(NamedTuple):
    """A run's copy of an input."""

    path: str  # relative to the run directory
    content_hash: str | None  # None where it must be computed from the copy


class Extension(NamedTuple):
    """An increase of `run.iterations`."""

    previous_iterations: int
    is_exact: bool  # False if only the policy's weights had been kept


@attrs.frozen(kw_only=True)
class RunManifest:
    """What a run's results depend on besides its spec."""

    FILE_NAME: ClassVar = "run.json"

    # The stem of the spec file. Format 1 did not store it.
    spec_name: str | None = attrs.field(validator=optional(instance_of(str)))
    plugins: Mapping[str, str] = attrs.field(validator=_STRING_MAPPING)  # versions by name
    provenance: Mapping[str, str] = attrs.field(validator=_STRING_MAPPING)
    inputs: Mapping[str, InputEntry]  # by the option's dotted key
    feature_signature: str | None  # `Layout.signature` of its encoder
    extensions: tuple[Extension, ...] = ()
    # What its format-1 spec implied, for a run that has been migrated on disk.
    implied_options: Mapping[str, Any] = attrs.Factory(dict)
    is_format_1: bool = False  # on disk

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Read the manifest in `directory`. Raise InputError if it is corrupt or too new."""
        path = directory / cls.FILE_NAME
        run_format = FileFormat([functools.partial(_migrate_format_1, directory)])
        with report_corruption(path):
            stored = read_json_file(path)
            document = run_format.migrate(stored, path)
            inputs = {
                key: InputEntry(_validate_copy_path(entry["path"]), entry["hash"])
                for key, entry in _get_object(document, "inputs").items()
            }
            return cls(
                spec_name=document["spec_name"],
                plugins=_get_object(document, "plugins"),
                provenance=_get_object(document, "provenance"),
                inputs=inputs,
                feature_signature=document["feature_signature"],
                extensions=tuple(
                    Extension(entry["iterations"], entry["exact"])
                    for entry in document.get("extensions", ())
                ),
                implied_options={**document.get("implied_options", {})},
                is_format_1=stored["format"] == 1,
            )

    def write(self, directory: Path) -> None:
        """Write the manifest to `directory` atomically."""
        write_json_file(directory / self.FILE_NAME, self.to_json())

    def to_json(self) -> dict[str, Any]:
        """Return the document in the current format."""
        return {
            "format": RUN_FORMAT_VERSION,
            "spec_name": self.spec_name,
            "plugins": self.plugins,
            "provenance": self.provenance,
            "inputs": {k: {"path": e.path, "hash": e.content_hash} for k, e in self.inputs.items()},
            "feature_signature": self.feature_signature,
            "extensions": [
                {"iterations": count, "exact": exact} for count, exact in self.extensions
            ],
            "implied_options": self.implied_options,
        }


def is_stored_spec(path: Path) -> bool:
    """Return whether `path` is the spec file of a run directory."""
    return path.name == SPEC_FILE_NAME and path.with_name(RunManifest.FILE_NAME).is_file()


def _get_object(document: Document, key: str) -> dict[str, Any]:
    if not isinstance(value := document[key], dict):
        raise TypeError(f'"{key}" must be a JSON object, got {value!r}')
    return value


def _validate_copy_path(path: str) -> str:
    """Reject a path outside `inputs/`, since copies are read, rewritten and copied onward."""
    parts = PurePosixPath(path.replace("\\", "/") if isinstance(path, str) else path).parts
    if parts[:1] != (INPUTS_DIRECTORY_NAME,) or ".." in parts:
        raise ValueError(f'the input path "{path}" is not under {INPUTS_DIRECTORY_NAME}/')
    return path


def _migrate_format_1(directory: Path, document: Document) -> Document:
    """Move the inputs out of `provenance`, where format 1 listed each as `KEY.hash`."""
    provenance, plugins = _get_object(document, "provenance"), _get_object(document, "plugins")
    keys = [key.removesuffix(".hash") for key in provenance if key.endswith(".hash")]
    options = dict(flatten_mapping(read_toml_file(directory / SPEC_FILE_NAME))) if keys else {}
    inputs = {
        key: {"path": get_format_1_copy_path(str(options[key])), "hash": None}
        for key in keys
        if key in options
    }
    return {
        "spec_name": None,
        # The networks were then part of the dqn plugin.
        "plugins": ({"networks": plugins["dqn"]} if "dqn" in plugins else {}) | plugins,
        "provenance": {
            k: v for k, v in provenance.items() if k not in {f"{i}.hash" for i in inputs}
        },
        "inputs": inputs,
        "feature_signature": None,
    }
