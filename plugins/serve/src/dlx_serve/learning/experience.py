"""The stored dialogues as an experience source."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import ClassVar

import attrs

import dlx
from dlx.storage import RunDirectory
from dlx_dialogue import LoggedDialogue
from dlx_offline.source import concatenate_rollouts, replay_dialogues
from dlx_serve.records import StoredDialogue

FAILURE_TERMINATIONS = ("abandoned", "restart", "turn_limit")


def label_dialogue(dialogue: StoredDialogue) -> LoggedDialogue | None:
    """Return `dialogue` with its outcome, or None if that is unknown.

    The outcome is the feedback. Without any, a dialogue that reached no goodbye has failed.
    """
    if dialogue.success is None and dialogue.termination in FAILURE_TERMINATIONS:
        dialogue = attrs.evolve(dialogue, success=False)
    return None if dialogue.success is None else dialogue.to_logged_dialogue()


class RolloutCache:
    """Replays each dialogue of a sliding window once, although many runs learn from it."""

    def __init__(self) -> None:
        self._layout: dlx.Layout | None = None
        self._rollouts: dict[int, dlx.Rollout | None] = {}  # by a hash of the dialogue's content

    def replay_window(
        self, dialogues: Iterable[StoredDialogue], task: dlx.Context, runs: Iterable[Path]
    ) -> list[dlx.Rollout]:
        """Return a rollout for each dialogue that has an outcome and can be replayed.

        Args:
            dialogues: the window. Other dialogues leave the cache.
            task: has the simulator and the encoder of the current table.
            runs: earlier runs, whose copies of the table replay the dialogues before an edit.
        """
        layout = task.layout
        cached = self._rollouts if layout == self._layout else {}
        runs_by_hash = {RunDirectory(run).read_manifest().provenance["hash"]: run for run in runs}

        @functools.cache
        def load_task(table_hash: str) -> dlx.Context:
            if table_hash == task.simulator.provenance["hash"] or table_hash not in runs_by_hash:
                return task
            earlier = dlx.load_policy(runs_by_hash[table_hash]).context
            return earlier if (earlier.layout, earlier.actions) == (layout, task.actions) else task

        rollouts = {}
        for dialogue in dialogues:
            key = hash((dialogue.sequence_number, dialogue.state, dialogue.success))
            rollouts[key] = cached[key] if key in cached else _replay_dialogue(dialogue, load_task)
        self._layout, self._rollouts = layout, rollouts
        return [rollout for rollout in rollouts.values() if rollout and rollout.transitions]


def _replay_dialogue(
    dialogue: StoredDialogue, load_task: Callable[[str], dlx.Context]
) -> dlx.Rollout | None:
    with contextlib.suppress(dlx.InputError):  # It is from another table, or spans an edit.
        if logged := label_dialogue(dialogue):
            task = load_task(logged.task["hash"])
            return replay_dialogues([logged], task.simulator, task.encoder)
    return None


@attrs.frozen
class ServedExperience:
    """A plugin that provides `rollouts` as the experience source `served`.

    Unlike `log`, that source leaves no copy of the conversations in the run.
    """

    rollouts: Sequence[dlx.Rollout]  # of one dialogue each

    def collect_rollout(self, dialogue_count: int, progress: dlx.Progress) -> dlx.Rollout:
        return concatenate_rollouts(self.rollouts[progress.dialogues :][:dialogue_count])

    @dlx.hookimpl
    def dlx_experience_sources(self) -> dict[str, type]:
        source = self

        @attrs.frozen
        class Served:
            """The dialogues that dlx serve has stored."""

            needs: ClassVar = ("encoder",)

            def build(self, context: dlx.Context) -> dlx.ExperienceSource:
                return source

        return {"served": Served}
