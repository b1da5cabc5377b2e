"""The settings and metrics of finished runs."""

import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import attrs

import dlx
from dlx.storage import RunDirectory
from dlx_report.text import format_label, format_option_value

type TaskKey = tuple[str, ...]
"""The value of each task axis, formatted as a label."""

TRAIN_PREFIX, VALIDATION_PREFIX, RECORDED_PREFIX = "train.", "validation.", "recorded."
"""The name prefixes of the metrics in these parts of a metrics row. Test metrics have none."""

UPDATES_METRIC = "updates"


class SectionKey(NamedTuple):
    """Identifies a report section. Only runs with equal keys are averaged together."""

    data_kind: str  # "real", "generated" or "other"
    simulator: str
    rules_version: str

    def __str__(self) -> str:
        prefix = "" if self.data_kind == "other" else f"{self.data_kind} data, "
        suffix = f", rules {self.rules_version}" if self.rules_version else ""
        return f"{prefix}simulator {self.simulator}{suffix}"


@attrs.frozen(kw_only=True)
class FinishedRun:
    """The contents of one run directory, with the variant and task that it is assigned to."""

    directory: Path
    label: str  # `directory` without the part that is specific to the machine
    identity: dlx.RunIdentity
    spec_name: str | None
    section_key: SectionKey
    data_source: str  # the simulator's description of its data
    settings: Mapping[str, str]  # the spec, by dotted key
    metrics_by_step: Mapping[int, Mapping[str, float]]  # A step is a count of training dialogues.
    update_count: int | None  # if the learner counts its updates
    selected_steps: Mapping[int, int]  # by step, that of the best policy so far on validation
    sweep_variant: str | None = None
    sweep_axes: Mapping[str, str] = attrs.Factory(dict)  # its value of each axis
    variant: str = ""
    task: TaskKey = ()

    @classmethod
    def from_directory(cls, path: Path, label: str) -> Self:
        """Read a run directory.

        Args:
            path: The directory.
            label: The name that a report shows for it.

        Raises:
            dlx.InputError: If one of its files is corrupt.
        """
        run_directory = RunDirectory(path)
        manifest, identity = run_directory.read_manifest(), run_directory.read_identity()
        rows = run_directory.read_metrics()
        steps = {row["iteration"]: int(row["dialogues"]) for row in rows}
        settings = dict(dlx.flatten_mapping(run_directory.read_spec_table()))
        settings |= {key: Path(entry.path).name for key, entry in manifest.inputs.items()}
        return cls(
            directory=path,
            label=label,
            identity=identity,
            spec_name=manifest.spec_name and format_label(manifest.spec_name),
            section_key=SectionKey(
                data_kind=identity.task.data_kind or "other",
                simulator=format_label(settings["simulator.use"]),
                rules_version=format_label(identity.task.rules or ""),
            ),
            data_source=format_label(manifest.provenance.get("data", "")),
            settings={format_label(k): format_option_value(v) for k, v in settings.items()},
            metrics_by_step={int(row["dialogues"]): _parse_metrics_row(row) for row in rows},
            update_count=rows[-1].get("updates"),
            selected_steps={
                steps[row["iteration"]]: steps[row["selected_iteration"]]
                for row in rows
                if row.get("selected_iteration") in steps
            },
        )

    @functools.cached_property
    def final_step(self) -> int:
        """The total number of training dialogues, which is 0 for a policy that does not train."""
        return max(self.metrics_by_step)

    def get_metric(self, metric: str, step: int) -> float | None:
        """Return the value of `metric` at `step`, or None if it was not recorded.

        A run without training has one value, which is returned for every `step`.
        """
        return self.metrics_by_step.get(step if self.final_step else 0, {}).get(metric)

    def compute_score(self, metric: str, step: int | None) -> float | None:
        """Return the value that tables report for this run, or None if it was not recorded.

        Args:
            metric: A training metric is averaged up to `step`. A validation metric is that of the
                policy selected by then, as a test metric is. Any other is read at `step`.
            step: A count of training dialogues, or None for `final_step`.
        """
        last_step = self.final_step if step is None else step
        if metric.startswith(VALIDATION_PREFIX):
            last_step = self.selected_steps.get(last_step, last_step)
        if not metric.startswith(TRAIN_PREFIX):
            return self.get_metric(metric, last_step)
        # Iterations have equal dialogue counts, so their means have equal weights.
        means = [
            metrics[metric]
            for recorded_step, metrics in self.metrics_by_step.items()
            if recorded_step <= last_step and metric in metrics
        ]
        return sum(means) / len(means) if means else None


@attrs.frozen(kw_only=True)
class RunSet:
    """The runs of one report, with tasks and runs in display order."""

    name: str
    axes: Sequence[str]  # the components of a `TaskKey`
    agent_axes: Sequence[str]  # a sweep's other axes, which split its variants
    tasks: Sequence[TaskKey]
    runs: Sequence[FinishedRun]
    warnings: Sequence[str]  # about excluded runs


def get_base_metric(metric: str) -> str:
    """Return `metric` without its training or validation prefix."""
    return metric.removeprefix(TRAIN_PREFIX).removeprefix(VALIDATION_PREFIX)


def is_component_metric(metric: str) -> bool:
    """Return whether `metric` describes the agent's components, as opposed to dialogues."""
    return metric == UPDATES_METRIC or metric.startswith(RECORDED_PREFIX)


def is_test_metric(metric: str) -> bool:
    """Return whether `metric` is measured on the test dialogues."""
    return metric == get_base_metric(metric) and not is_component_metric(metric)


def is_run_finished(path: Path) -> bool:
    """Return whether the run directory at `path` has a summary file."""
    return RunDirectory(path).summary_file.is_file()


def _parse_metrics_row(row: Mapping[str, Any]) -> dict[str, float]:
    """Return the finite values in `row`, a line of the metrics file, by metric name."""
    groups = [
        ("", row["test"]),
        (TRAIN_PREFIX, row["train"]),
        (VALIDATION_PREFIX, row.get("validation", {})),
        (RECORDED_PREFIX, row.get("recorded", {})),
        ("", {UPDATES_METRIC: row.get("updates")}),
    ]
    return {
        prefix + format_label(name): float(value)
        for prefix, values in groups
        for name, value in values.items()
        if name != "dialogues" and value is not None and math.isfinite(value)
    }
