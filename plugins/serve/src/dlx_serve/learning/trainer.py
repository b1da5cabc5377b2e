"""Training from the stored dialogues, and the process that does it."""

import contextlib
import logging
import multiprocessing
import os
import shutil
import signal
import threading
import time
from pathlib import Path

import dlx
from dlx.storage import lock_directory
from dlx_serve.learning.experience import RolloutCache, ServedExperience
from dlx_serve.learning.options import LearningConfig
from dlx_serve.learning.output_directory import OutputDirectory
from dlx_serve.store import Store

POLL_INTERVAL_SECONDS = 1
RETRY_INTERVAL_SECONDS = 10
NICENESS = 10  # Requests take precedence on a busy machine.

logger = logging.getLogger(__name__)


class PolicyTrainer:
    """Trains each policy from the initial weights, on the latest dialogues.

    So the output directory and the database are its whole state, and a deleted conversation has no
    influence on later policies.

    Args:
        config: the source and the settings.
        store: the dialogues.
    """

    def __init__(self, config: LearningConfig, store: Store) -> None:
        self._config, self._store, self._options = config, store, config.load_options()
        self._directory, self._cache = OutputDirectory(config.output_directory), RolloutCache()
        self._attempted_number = 0  # the last sequence number at the latest attempt to train

    def train_if_due(self) -> Path | None:
        """Train a policy and return its run, if enough dialogues have finished since the last."""
        options, directory = self._options, self._directory
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(lock_directory(directory.path))
            except dlx.InputError:  # Another server's process is training for the same --out.
                return None
            previous_number = max([self._attempted_number, *directory.list_runs()])
            last_number = self._store.read_last_sequence_number()
            interval = max(options.interval, options.growth * min(previous_number, options.window))
            if last_number - previous_number < interval:
                return None
            self._attempted_number = last_number  # A failure is not retried on the same dialogues.
            return self._train_policy(last_number)

    def _train_policy(self, last_number: int) -> Path | None:
        directory = self._directory
        start_number = max(last_number - self._options.window, 0)
        dialogues = self._store.read_dialogues(start_number, limit=last_number - start_number)
        with self._config.open_spec() as (_, spec):
            with contextlib.closing(dlx.build_task_context(spec)) as task:
                rollouts = self._cache.replay_window(
                    dialogues, task, directory.list_runs().values()
                )
            if not rollouts:
                return None
            # With a single rollout, every update samples from the whole window.
            overrides = {
                "experience.use": "served",
                "replay.capacity": max(
                    sum(rollout.step_count for rollout in rollouts),
                    spec.table["policy"]["batch_size"],
                ),
                "run.train_dialogues": len(rollouts),
                "run.parallel": len(rollouts),
                "run.seed": last_number,
            }
            spec = dlx.load_spec(spec, overrides, plugins=[ServedExperience(rollouts)])
            shutil.rmtree(directory.staging_path, ignore_errors=True)  # left by an interruption
            dlx.run(spec, out=directory.staging_path)
        return directory.publish_run(last_number)


def run_training_process(config: LearningConfig) -> None:
    """Train policies until the parent process terminates this one, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends Ctrl-C to the parent too.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    trainer = None
    while True:
        try:
            trainer = trainer or PolicyTrainer(config, Store(config.database))
            trainer.train_if_due()
        except (dlx.RunError, OSError) as error:
            logger.warning("warning: cannot learn, so the current policy stays: %s", error)
            time.sleep(RETRY_INTERVAL_SECONDS)
        time.sleep(POLL_INTERVAL_SECONDS)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
