"""Reading a run directory."""

import json
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dlx.array_types import StateDict
from dlx.errors import InputError
from dlx.identity import EXTENSIONS_KEY, RunIdentity, build_identity
from dlx.registry import Registry
from dlx.spec.merge import RawSpec, Table, replace_values
from dlx.spec.tables import remove_unused_replay
from dlx.storage import files
from dlx.storage.checkpoint import extract_inference_state, read_checkpoint
from dlx.storage.input_files import InputFile
from dlx.storage.manifest import SPEC_FILE_NAME, InputEntry, RunManifest

_RERUN_SUGGESTION = "Restore it from a backup, or run the spec again."


class RunDirectory:
    """The files of the run at `path`. Its readers raise InputError for a corrupt file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path = Path(path)
        self.spec_file = path / SPEC_FILE_NAME
        self.manifest_file = path / RunManifest.FILE_NAME
        self.metrics_file = path / "metrics.jsonl"
        self.checkpoint_file = path / "checkpoint.safetensors"
        self.summary_file = path / "summary.json"
        self.policies_directory = path / "policies"
        self._parsed_spec: tuple[bytes, Table] | None = None  # the file's content, and its table

    def read_manifest(self) -> RunManifest:
        """Return the content of `run.json`."""
        if not self.manifest_file.is_file():
            raise InputError(
                f"{self.path} is not a run: it has no {RunManifest.FILE_NAME}. "
                "Give a directory that dlx run has written."
            )
        return RunManifest.read(self.path)

    def read_spec_table(self) -> Table:
        """Return the stored spec, migrated to the current format's meaning of its options."""
        table = self._parse_spec()
        return replace_values(table, self.read_implied_options(table))

    def _parse_spec(self) -> Table:
        """Return the shared table of `spec_file`. Parsing dominates the cost of reading a run."""
        try:
            content = self.spec_file.read_bytes()
        except OSError:
            return files.read_toml_file(self.spec_file)  # It raises the error that names the file.
        if self._parsed_spec is None or self._parsed_spec[0] != content:
            self._parsed_spec = content, files.read_toml_file(self.spec_file)
        return self._parsed_spec[1]

    def read_implied_options(self, table: Table | None = None) -> dict[str, Any]:
        """Return the options, by dotted key, that a format-1 spec implies by omitting them.

        A component whose default behaviour has changed since defines `get_format_1_defaults`.
        The result includes the `use` of each such component, as `Spec.inherit_options` expects.
        """
        if not (manifest := self.read_manifest()).is_format_1:
            return dict(manifest.implied_options)
        table, registry = table or self._parse_spec(), Registry()
        implied: dict[str, Any] = {}
        with files.report_corruption(self.spec_file):
            for component in registry.components:
                section = table.get(component.kind, {})
                get_defaults = getattr(component.options, "get_format_1_defaults", None)
                if not (get_defaults and section.get("use") == component.name):
                    continue
                if defaults := get_defaults(section):
                    for name, default in {"use": component.name, **defaults}.items():
                        implied[f"{component.kind}.{name}"] = section.get(name, default)
        return implied

    def read_raw_spec(self) -> RawSpec:
        """Return the stored spec, in which each copied input is the run's copy."""
        paths = {key: entry.path for key, entry in self.read_manifest().inputs.items()}
        table = self.read_spec_table()
        with files.report_corruption(self.spec_file):
            table = replace_values(table, paths)
        return RawSpec(self.spec_file).merge_overrides(table, self.spec_file)

    def read_identity(self, plugins: Iterable[object] = ()) -> RunIdentity:
        """Return the run's identity.

        Args:
            plugins: as for `load_spec`.
        """
        manifest, table, plugins = self.read_manifest(), self.read_spec_table(), tuple(plugins)

        def get_input_hash(key: str) -> str | None:
            return self.read_input_hash(manifest.inputs[key]) if key in manifest.inputs else None

        with files.report_corruption(self.spec_file):
            if not isinstance(table["simulator"]["use"], str):
                raise TypeError("simulator.use must be a string")
            if not isinstance(table["run"]["iterations"], int):
                raise TypeError("run.iterations must be an integer")
            table, versions = remove_unused_replay(table, manifest.plugins, Registry(plugins))
            identity = build_identity(table, versions, manifest.provenance, get_input_hash, plugins)
        extensions = [
            f"{n} ({'exact' if exact else 'weights'})" for n, exact in manifest.extensions
        ]
        return identity.replace_agent_options({EXTENSIONS_KEY: ", ".join(extensions) or None})

    def read_input_hash(self, entry: InputEntry) -> str:
        """Return the content hash of the copied input `entry`."""
        return entry.content_hash or InputFile(self.path / entry.path).content_hash

    def read_metrics(self) -> list[dict[str, Any]]:
        """Return one row of `metrics.jsonl` per iteration.

        The rows of a finished run must cover all its iterations and agree with its summary.
        """
        with files.report_corruption(self.metrics_file, _RERUN_SUGGESTION):
            lines = self.metrics_file.read_text(encoding="utf-8-sig").splitlines()
            rows = [_parse_metrics_row(line, number) for number, line in enumerate(lines, start=1)]
        if self.summary_file.exists():
            with files.report_corruption(self.spec_file):
                expected_count = self._parse_spec()["run"]["iterations"]
            summary = self.read_summary()
            with files.report_corruption(self.metrics_file, _RERUN_SUGGESTION):
                if len(rows) != expected_count:
                    raise ValueError(f"it has {len(rows)} rows for {expected_count} iterations")
                if json.dumps(rows[-1]["test"]) != json.dumps(summary.get("test")):
                    raise ValueError(f"its last row differs from {self.summary_file.name}")
        return rows

    def read_summary(self) -> dict[str, Any]:
        """Return the content of `summary.json`, which only a finished run has."""
        return files.read_json_file(self.summary_file)

    def load_checkpoint(self) -> StateDict | None:
        """Return the latest checkpoint, or None if there is none yet."""
        return read_checkpoint(self.checkpoint_file) if self.checkpoint_file.exists() else None

    def get_policy_file(self, iteration: int) -> Path:
        """Return the file of the policy of `iteration`, which need not exist."""
        return self.policies_directory / f"iteration-{iteration}.safetensors"

    def list_policy_files(self) -> list[Path]:
        """Return the files of the kept policies, in no defined order."""
        return [*self.policies_directory.glob("iteration-*.safetensors")]

    def load_inference_state(self, iteration: int | None = None) -> StateDict:
        """Return the `progress`, and the states of the policy and its nested components.

        Args:
            iteration: by default the one selected by validation, or else the latest checkpoint.
        """
        self.read_manifest()
        if (checkpoint := self.load_checkpoint()) is None:
            raise InputError(f"{self.path} has no checkpoint yet. Finish it with dlx run --resume.")
        if iteration is None and (iteration := checkpoint.get("selected_iteration")) is None:
            return extract_inference_state(checkpoint["assembly"])
        if not (file := self.get_policy_file(iteration)).exists():
            raise InputError(
                f"{self.path} has no policy of iteration {iteration}: there is no {file}. "
                "Train with --set run.keep_policies=true."
            )
        return read_checkpoint(file)


def _parse_metrics_row(line: str, line_number: int) -> dict[str, Any]:
    try:
        row: dict[str, Any] = json.loads(line)
        values = [
            row["dialogues"],
            row["seconds"],
            row.get("updates"),
            row.get("selected_iteration"),
        ]
        for group in row["train"], row["test"], row.get("validation", {}), row.get("recorded", {}):
            values += group.values()
        for value in values:
            if value is not None:
                math.isfinite(value)  # It raises unless the value converts to a float.
        if row["iteration"] == line_number and math.isfinite(row["dialogues"]):
            return row
    except ValueError, LookupError, TypeError, AttributeError, OverflowError:
        pass
    raise ValueError(f"line {line_number} is not the metrics of iteration {line_number}")
