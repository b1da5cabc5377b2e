"""Files and directories that dlx writes, and the helpers that keep them consistent."""

# The spec loader imports a submodule of this package, and `run_directory` imports the loader.
lazy from dlx.storage.files import (
    escape_csv_formula,
    lock_directory,
    read_json_file,
    read_toml_file,
    write_file_atomically,
)
lazy from dlx.storage.manifest import RunManifest
lazy from dlx.storage.migrations import FileFormat
lazy from dlx.storage.run_directory import RunDirectory
lazy from dlx.storage.sweep_manifest import SweepManifest, TrialEntry

__all__ = [
    "FileFormat",
    "RunDirectory",
    "RunManifest",
    "SweepManifest",
    "TrialEntry",
    "escape_csv_formula",
    "lock_directory",
    "read_json_file",
    "read_toml_file",
    "write_file_atomically",
]
