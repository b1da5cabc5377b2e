"""The eNAC learner: a linear softmax policy, updated once per batch of dialogues."""

import numpy as np

import dlx
from dlx_enac.gradient import compute_eligibility, compute_natural_gradient
from dlx_enac.plugin import Enac


class NaturalActorCritic:
    def __init__(self, options: Enac, context: dlx.Context) -> None:
        self._options = options
        self._context = context
        self.weights: dlx.Floats = np.zeros((len(context.actions), context.layout.size))
        self.update_count = 0
        # One entry per dialogue since the last update.
        self._eligibilities: list[dlx.Floats] = []
        self._returns: list[float] = []

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        logits = turn.features @ self.weights.T  # [D, A]
        # Gumbel-max trick: the greedy action is then a sample of the softmax over legal actions.
        return self._context.rng.gumbel(logits) if turn.exploring else logits

    @np.errstate(over="ignore", invalid="ignore")  # `_update_weights` rejects non-finite weights.
    def learn(self, transitions: dlx.Transitions, progress: dlx.Progress) -> None:
        behaviour_weights = self.weights
        dialogue_starts = np.flatnonzero(transitions.last[:-1]) + 1
        for indices in np.split(np.arange(transitions.size), dialogue_starts):
            dialogue = transitions.take(indices)
            discounts = self._options.discount ** np.arange(dialogue.size, dtype=np.float64)
            eligibility = compute_eligibility(behaviour_weights, dialogue, discounts)
            self._eligibilities.append(eligibility.ravel())
            self._returns.append(float(discounts @ dialogue.reward))
            if len(self._returns) >= self._options.batch_size:
                self._update_weights(progress)
        # Unlike an increment, this is also correct after a format-1 checkpoint, which has no count.
        self.update_count = progress.dialogues // self._options.batch_size

    def explain_missing_updates(self, progress: dlx.Progress) -> str:
        return (
            f"policy.batch_size is {self._options.batch_size:,} dialogues, and training had only "
            f"{progress.dialogues:,}. Lower it or raise run.train_dialogues."
        )

    def _update_weights(self, progress: dlx.Progress) -> None:
        eligibilities, returns = np.array(self._eligibilities), np.array(self._returns)
        try:
            gradient = compute_natural_gradient(eligibilities, returns, self._options.ridge)
        except np.linalg.LinAlgError as error:
            raise _create_divergence_error(progress) from error
        step = self._options.learning_rate * gradient.reshape(self.weights.shape)
        self.weights = self.weights + step
        if not np.isfinite(self.weights).all():
            raise _create_divergence_error(progress)
        self._context.record("step", float(np.linalg.norm(step)))
        self._eligibilities, self._returns = [], []

    def save(self) -> dlx.StateDict:
        eligibilities = np.reshape(self._eligibilities, (-1, self.weights.size))
        training = {
            "eligibilities": eligibilities,
            "returns": list(self._returns),
            "updates": self.update_count,
        }
        return {"weights": self.weights, "training": training}

    def restore(self, saved: dlx.StateDict) -> None:
        if (shape := np.shape(saved.get("weights", ()))) != self.weights.shape:
            raise dlx.InputError(
                f'eNAC checkpoint tensor "weights" has shape {shape}; expected '
                f"{self.weights.shape} (actions, features). "
                "Use the domain and the encoder that it was trained with."
            )
        training = saved.get("training", {})
        self.weights = saved["weights"]
        self.update_count = training.get("updates", 0)
        self._eligibilities = list(training.get("eligibilities", []))
        self._returns = list(training.get("returns", []))


def _create_divergence_error(progress: dlx.Progress) -> dlx.DivergenceError:
    return dlx.DivergenceError(
        "the weights",
        f"{progress.dialogues:,} dialogues",
        "Check that rewards and features are finite, or start a new run with a lower "
        "policy.learning_rate or a higher policy.ridge.",
    )
