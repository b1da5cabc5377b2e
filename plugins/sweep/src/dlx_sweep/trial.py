"""Trials, the individual runs of a sweep, and their identities."""

import contextlib
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

import dlx
from dlx_sweep.labels import format_label, format_trial_directory


@attrs.frozen(eq=False)
class TrialGroup:
    """A variant with one value of each axis. Its trials differ only in their seeds."""

    variant: str
    axes: Mapping[str, Any]
    spec: dlx.Spec  # with the variant's first seed

    @functools.cached_property
    def identity(self) -> dlx.RunIdentity:
        return compute_spec_identity(self.spec)


@attrs.frozen
class Trial:
    """One run of a sweep."""

    group: TrialGroup
    seed: int
    # Relative to the sweep directory. A stored trial keeps its directory when an axis is added.
    relative_directory: Path = attrs.field()

    @relative_directory.default
    def _format_directory(self) -> Path:
        return format_trial_directory(self.group.variant, self.group.axes, self.seed)

    def __str__(self) -> str:
        return format_label(self.group.variant, {**self.group.axes, "seed": self.seed})

    def format_diff(self, stored: dlx.RunIdentity) -> str:
        """Return a line per difference from the identity `stored` to this trial's, or "".

        Args:
            stored: The identity of a run in the sweep directory.
        """
        group = self.group
        diff = stored.format_diff(attrs.evolve(group.identity, seed=self.seed))
        # Provenance may depend on the seed. Building a simulator per trial is slow, so that is
        # done only if it can explain a difference.
        if diff and stored.agent == group.identity.agent and self.seed != group.identity.seed:
            return stored.format_diff(compute_spec_identity(replace_seed(group.spec, self.seed)))
        return diff


def compute_spec_identity(spec: dlx.Spec) -> dlx.RunIdentity:
    """Build the simulator of `spec`, and return the identity of the run that `spec` produces.

    Args:
        spec: A loaded spec.
    """
    with contextlib.closing(dlx.build_task_context(attrs.evolve(spec, encoder=None))) as context:
        return dlx.compute_identity(spec, context.simulator.provenance)


def replace_seed(spec: dlx.Spec, seed: int) -> dlx.Spec:
    """Return a copy of `spec`, without validating it or hashing its inputs again.

    Args:
        spec: A loaded spec.
        seed: The copy's `run.seed`.
    """
    table = {**spec.table, "run": {**spec.table["run"], "seed": seed}}
    return attrs.evolve(spec, table=table, run=attrs.evolve(spec.run, seed=seed))
