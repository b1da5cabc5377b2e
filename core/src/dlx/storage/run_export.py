"""A run as the input of another run: only what its policy needs, and a hash of that."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

import attrs
import tomli_w

from dlx.errors import InputError
from dlx.registry import Registry
from dlx.spec.merge import Table, replace_values
from dlx.storage.checkpoint import compute_state_hash, serialize_checkpoint
from dlx.storage.files import format_json
from dlx.storage.input_files import Exporter, InputFile, get_copy_path
from dlx.storage.manifest import InputEntry
from dlx.storage.run_directory import RunDirectory


def is_run(path: Path) -> bool:
    directory = RunDirectory(path)
    return directory.manifest_file.is_file() and directory.checkpoint_file.is_file()


def iter_run_contents(path: Path) -> Iterator[tuple[str, bytes]]:
    """Yield the spec, manifest, inference state and inputs of a run, in the current format."""
    directory = RunDirectory(path)
    manifest, table, entries = directory.read_manifest(), directory.read_spec_table(), {}
    for key, entry in manifest.inputs.items():
        entries[key] = InputEntry(
            get_copy_path(key, Path(entry.path)), directory.read_input_hash(entry)
        )
        # Format 1 copied a directory verbatim, with what its option's `keep` now leaves out.
        is_verbatim = manifest.is_format_1 and (path / entry.path).is_dir()
        exporter = _find_exporter(table, key) if is_verbatim else None
        for name, content in InputFile(path / entry.path, exporter).iter_contents():
            yield f"{entries[key].path}/{name}".rstrip("/"), content
    table = replace_values(table, {k: e.path for k, e in entries.items()})
    yield directory.spec_file.name, tomli_w.dumps(table).encode()
    yield (
        directory.manifest_file.name,
        format_json(attrs.evolve(manifest, inputs=entries).to_json()),
    )
    state = {"assembly": directory.load_inference_state()}
    yield directory.checkpoint_file.name, serialize_checkpoint(state)


def _find_exporter(table: Table, key: str) -> Exporter | None:
    """Return the `keep` function of the option `key` of a top-level component, if it has one."""
    kind, _, name = key.partition(".")
    try:
        options = Registry().find_component(kind, table[kind]["use"]).options
        keep = attrs.fields_dict(options)[name].metadata.get("keep")
    except InputError, KeyError:
        return None
    return keep if callable(keep) else None


def compute_policy_hash(path: Path) -> str:
    """Return a hash of a run's policy: its options, inputs and weights, but no path or time."""
    directory = RunDirectory(path)
    inputs = directory.read_manifest().inputs
    hashes = {key: directory.read_input_hash(entry) for key, entry in inputs.items()}
    table = replace_values(directory.read_spec_table(), hashes)
    state_hash = compute_state_hash(directory.load_inference_state())
    text = json.dumps([table.get("encoder"), table.get("policy"), state_hash], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]
