"""Expansion of a sweep's variants, axes and seeds into validated trials."""

import functools
import itertools
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

import dlx
from dlx_sweep.config import MAX_TRIALS, SweepConfig, Variant, load_sweep_config
from dlx_sweep.labels import format_label, relativize_paths
from dlx_sweep.trial import Trial, TrialGroup


@attrs.frozen
class SweepPlan:
    """The trials that one invocation requests."""

    raw_spec: dlx.RawSpec
    config: SweepConfig
    implied_options: Mapping[str, Any]
    trials: list[Trial] = attrs.Factory(list)

    def __str__(self) -> str:
        noun = "trial" if len(self.trials) == 1 else "trials"
        variant_names = ", ".join(variant.name for variant in self.config.variants)
        return f"{len(self.trials):,} {noun} of {variant_names}"

    @functools.cached_property
    def base_directory(self) -> Path:
        """The directory that the paths in labels are relative to."""
        return (self.raw_spec.source or Path()).parent.resolve()

    def complete_axes(
        self, axes: Mapping[str, Any], keys: Iterable[str], table: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Return a trial's value of each axis, without those that its spec does not have.

        Args:
            axes: The values that were declared for the trial.
            keys: The dotted keys of all axes.
            table: The trial's resolved spec, which supplies the other values.
        """
        values = {key: axes[key] if key in axes else _get_value(table, key) for key in keys}
        return {
            key: relativize_paths(value, self.base_directory)
            for key, value in values.items()
            if value is not None
        }

    def load_group(
        self, variant: Variant, axes: Mapping[str, Any], *, is_stored: bool = False
    ) -> TrialGroup:
        """Load and validate the spec of a trial group.

        Args:
            variant: The group's variant.
            axes: One value per dotted key.
            is_stored: Whether `axes` is from `sweep.json`, and so not from an override.
        """
        sweep_spec, raw_spec, override_keys = self.raw_spec, variant.raw_spec, []
        for key, value in axes.items():
            # A relative path is resolved against its origin, or for None the working directory.
            origin = sweep_spec.get_origin(f"sweep.axes.{key}")
            if is_stored:
                origin = origin or sweep_spec.source
            elif origin is None or sweep_spec.origins.get(key, sweep_spec.source) is None:
                origin = None
                override_keys.append(key)
            raw_spec = raw_spec.merge_overrides({key: value}, origin)
        raw_spec = raw_spec.merge_overrides({"run.seed": variant.seeds[0]}, sweep_spec.source)
        if "threads" not in raw_spec.table["run"]:  # The workers already occupy the CPUs.
            raw_spec = raw_spec.merge_overrides({"run.threads": 1}, sweep_spec.source)
        spec = dlx.load_spec(raw_spec).inherit_options(self.implied_options)
        # A label must not depend on the working directory.
        resolved_paths = {
            key: value
            for key in override_keys
            if isinstance(value := _get_value(spec.table, key), str) and Path(value).is_absolute()
        }
        labels = relativize_paths({**axes, **resolved_paths}, self.base_directory)
        return TrialGroup(variant.name, labels, spec)


def build_plan(
    raw_spec: dlx.RawSpec, implied_options: Mapping[str, Any] | None = None
) -> SweepPlan:
    """Expand a sweep into trials, and validate the spec of each trial group.

    Args:
        raw_spec: A spec with a `[sweep]` table.
        implied_options: From `SweepDirectory.read_implied_options`, for every trial to inherit.

    Raises:
        SpecError: With each distinct problem once, and the first trial group that has it.
    """
    config = load_sweep_config(raw_spec)
    trial_count = sum(
        len(variant.seeds) * math.prod(map(len, variant.axes.values()))
        for variant in config.variants
    )
    if trial_count > MAX_TRIALS:
        raise dlx.InputError(
            f"{raw_spec.source} has {trial_count:,} trials; the maximum is {MAX_TRIALS:,}. "
            "Split it into several sweeps."
        )

    plan = SweepPlan(raw_spec, config, implied_options or {})
    labels_by_problem: dict[dlx.Problem, str] = {}
    for variant in config.variants:
        for values in itertools.product(*variant.axes.values()):
            axes = dict(zip(variant.axes, values, strict=True))
            try:
                group = plan.load_group(variant, axes)
            except dlx.SpecError as error:
                for problem in error.problems:
                    labels_by_problem.setdefault(problem, format_label(variant.name, axes))
            else:
                plan.trials.extend(Trial(group, seed) for seed in variant.seeds)
    if labels_by_problem:
        problems = [
            dlx.Problem(problem.key, f"{problem.message} (In {label}.)")
            for problem, label in labels_by_problem.items()
        ]
        raise dlx.SpecError(str(raw_spec.source or "the sweep"), problems)
    return plan


def _get_value(table: Mapping[str, Any], key: str) -> Any:
    """Return the value at the dotted `key`, or None. A component without options is its name."""
    value: Any = table
    for part in key.split("."):
        value = value.get(part) if isinstance(value, Mapping) else None
    return value["use"] if isinstance(value, Mapping) and value.keys() == {"use"} else value
