"""The directory `--out`, which holds one run per learned policy."""

import hashlib
import json
from pathlib import Path

import dlx
from dlx.storage import FileFormat, RunDirectory, read_json_file, write_file_atomically
from dlx_serve.store import Store

MANIFEST_NAME = "learning.json"
MANIFEST_FORMAT = FileFormat()
RUN_PREFIX = "policy-"


class OutputDirectory:
    """The runs at `path`. Each is named after the sequence number of its latest dialogue."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.staging_path = path / ".training"

    def initialize(self, source_directory: Path) -> None:
        """Create the directory, or check that its policies were learned from the same source.

        Args:
            source_directory: the deployed run.
        """
        if self.path.resolve().is_relative_to(source_directory.resolve()):
            raise dlx.InputError(
                f"--out {self.path} is within the source run, which is never changed. "
                "Choose another --out."
            )
        checkpoint = RunDirectory(source_directory).checkpoint_file.read_bytes()
        source_hash, file = hashlib.sha256(checkpoint).hexdigest(), self.path / MANIFEST_NAME
        if file.is_file():
            manifest = MANIFEST_FORMAT.migrate(read_json_file(file), str(file))
            if manifest.get("source") != source_hash:
                raise dlx.InputError(
                    f"{self.path} holds policies that were learned from another source policy. "
                    "Choose another --out: the stored conversations are learned from again."
                )
        elif self.path.is_file() or any(self.path.glob("[!.]*")):
            raise dlx.InputError(f"{self.path} already holds other data. Choose another --out.")
        else:
            self.path.mkdir(parents=True, exist_ok=True)
            manifest = {"format": MANIFEST_FORMAT.version, "source": source_hash}
            write_file_atomically(file, json.dumps(manifest).encode())

    def validate_database(self, store: Store) -> None:
        """Raise `dlx.InputError` if a run is ahead of `store`, which would stall learning."""
        run_number = max(self.list_runs(), default=0)
        if run_number > (last_number := store.read_last_sequence_number()):
            raise dlx.InputError(
                f"{self.path} has a policy from {run_number:,} dialogues, but only {last_number:,} "
                f"have finished in {store.name}. Give its --database, or another --out."
            )

    def list_runs(self) -> dict[int, Path]:
        """Return the runs by sequence number, in ascending order."""
        paths = {p.name.removeprefix(RUN_PREFIX): p for p in self.path.glob(f"{RUN_PREFIX}*")}
        return dict(sorted((int(suffix), p) for suffix, p in paths.items() if suffix.isdecimal()))

    def publish_run(self, sequence_number: int) -> Path:
        """Rename the finished run at `staging_path`, so that no reader sees a partial one."""
        return self.staging_path.rename(self.path / f"{RUN_PREFIX}{sequence_number:06d}")
