"""The default source of training rollouts."""

import attrs

from dlx.experience.transitions import Rollout
from dlx.protocols import Progress, Selector
from dlx.rng import Stream, generate_dialogue_seeds
from dlx.training.collector import RolloutCollector


@attrs.frozen
class SimulatorSource:
    """Simulated dialogues from the training stream of `seed`, with exploration by `selector`."""

    collector: RolloutCollector
    selector: Selector
    seed: int
    start_index: int = 0  # in the stream

    def collect_rollout(self, dialogue_count: int, progress: Progress, /) -> Rollout:
        seeds = generate_dialogue_seeds(
            self.seed, Stream.TRAINING, self.start_index + progress.dialogues, dialogue_count
        )
        return self.collector.collect_rollout(seeds, progress, self.selector)
