"""The assignment of pending trials to batches, each of which trains in one worker."""

import contextlib
import itertools
import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import dlx
from dlx_sweep.trial import Trial, TrialGroup

MIN_AUTOMATIC_BATCH_SIZE = 4
"""On a CPU, a smaller batch is no faster than its runs one after another."""

MAX_BATCH_SIZE = 256


class TrialBatch(NamedTuple):
    trials: Sequence[Trial]
    is_batched: bool  # False for one trial that runs as under `dlx run`


def plan_batches(
    trials: Sequence[Trial], batch_runs: int | None, worker_count: int
) -> list[TrialBatch]:
    """Split `trials` into batches of compatible trials, in the order of their first trials.

    Args:
        trials: The pending trials.
        batch_runs: The most trials per batch, or None to let each learner choose.
        worker_count: The number of workers, which automatic batches should all keep busy.
    """
    max_size = batch_runs or math.ceil(len(trials) / worker_count)
    keys = {
        group: _compute_key(group, max_size, is_automatic=not batch_runs)
        for group in dict.fromkeys(trial.group for trial in trials)
    }
    compatible: dict[Hashable, list[Trial]] = {}
    for trial in trials:
        compatible.setdefault(keys[trial.group], []).append(trial)
    batches = [TrialBatch([trial], False) for trial in compatible.pop(None, [])]
    for members in compatible.values():
        size, spec = min(max_size, len(members)), members[0].group.spec
        if not batch_runs:
            size = _select_size(spec, size, worker_count)
        if size == 1 and not batch_runs:
            batches += [TrialBatch([trial], False) for trial in members]
            continue
        count = math.ceil(len(members) / size)
        bounds = [len(members) * index // count for index in range(count + 1)]
        batches += [TrialBatch(members[a:b], True) for a, b in itertools.pairwise(bounds)]
    positions = {trial: index for index, trial in enumerate(trials)}
    return sorted(batches, key=lambda batch: positions[batch.trials[0]])


def _get_min_automatic_size(options: dlx.BatchOptions) -> int:
    return 2 if options.is_accelerated else MIN_AUTOMATIC_BATCH_SIZE


def _compute_key(group: TrialGroup, max_size: int, *, is_automatic: bool) -> Hashable | None:
    options = group.spec.policy
    if not isinstance(options, dlx.BatchOptions):
        return None
    if max_size < (_get_min_automatic_size(options) if is_automatic else 2):
        return None
    # A trial whose encoder cannot be built reports that itself, while the others continue.
    with (
        contextlib.suppress(Exception),
        contextlib.closing(dlx.build_task_context(group.spec)) as context,
    ):
        return dlx.compute_batch_key(group.spec, context)
    return None


def _select_size(spec: dlx.Spec, max_size: int, worker_count: int) -> int:
    """Return the batch size that the learner of `spec` prefers, or 1 if a batch does not pay."""
    options, size = spec.policy, 1
    assert isinstance(options, dlx.BatchOptions)
    if max_size >= _get_min_automatic_size(options):
        with (
            contextlib.suppress(Exception),  # as in `_compute_key`
            contextlib.closing(dlx.build_task_context(spec)) as context,
        ):
            size = min(max_size, options.select_batch_size(spec, context, worker_count))
    return size if size >= _get_min_automatic_size(options) else 1
