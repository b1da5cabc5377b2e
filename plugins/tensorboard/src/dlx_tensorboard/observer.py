"""Writes a run's metrics to a TensorBoard event file."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboardX import RecordWriter, summary  # type: ignore[import-untyped]
from tensorboardX.proto.event_pb2 import Event  # type: ignore[import-untyped]

import dlx
from dlx.storage import RunDirectory

FILE_SUFFIX = ".dlx"
"""Marks the event files that this observer writes, and deletes on resume."""


class TensorBoardObserver(dlx.Observer):
    """Logs the test, training, validation and recorded metrics of each iteration as scalars.

    It writes synchronously. A `SummaryWriter` holds a thread and semaphores, which a sweep's batch
    would need for each run, and which a terminated worker would leak.
    """

    _writer: Any = None

    def on_start(
        self, directory: Path, run: dlx.RunOptions, progress: dlx.Progress, iteration_count: int
    ) -> None:
        # After a kill, the event file may differ from the checkpoint. The metrics file always
        # matches it, so the event file is rebuilt from that.
        log_directory = directory.resolve() / "tensorboard"
        for stale_file in log_directory.glob(f"events.out.tfevents.*{FILE_SUFFIX}"):
            stale_file.unlink()
        log_directory.mkdir(exist_ok=True)
        file = log_directory / f"events.out.tfevents.{time.time():.6f}{FILE_SUFFIX}"
        self._writer = RecordWriter(str(file))
        header = Event(wall_time=time.time(), file_version="brain.Event:2")
        self._writer.write(header.SerializeToString())
        rows = RunDirectory(directory).read_metrics() if iteration_count else []
        for row in rows:
            self._write_scalars(row, time.time() - rows[-1]["seconds"] + row["seconds"])

    def on_iteration(self, iteration: dlx.IterationResult) -> None:
        self._write_scalars(iteration.to_json(), time.time())

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _write_scalars(self, row: Mapping[str, Any], wall_time: float) -> None:
        scalars = {
            f"{phase}/{metric}": value
            for phase in ("test", "train", "validation")
            for metric, value in row.get(phase, {}).items()
            if metric != "dialogues"
        }
        step = row["dialogues"] or row["iteration"]  # Without training, "dialogues" is always 0.
        for tag, value in (scalars | row["recorded"]).items():
            if value is not None:  # The metrics file stores a non-finite value as null.
                event = Event(wall_time=wall_time, step=step, summary=summary.scalar(tag, value))
                self._writer.write(event.SerializeToString())
        self._writer.flush()
