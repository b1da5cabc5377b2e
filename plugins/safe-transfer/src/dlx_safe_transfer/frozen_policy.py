"""A wrapper that runs a policy in evaluation mode during training."""

import attrs

import dlx


@attrs.frozen
class FrozenPolicy:
    """Disables exploration and learning in `policy`. `encoder`, if given, replaces the turn's."""

    policy: dlx.Policy
    encoder: dlx.Encoder | None = None

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        scores = self.policy.scores(
            dlx.Turn(
                state=turn.state,
                legal=turn.legal,
                exploring=False,
                progress=turn.progress,
                encoder=self.encoder or turn.encoder,
            )
        )
        if scores.shape != turn.legal.shape:
            raise dlx.InputError(
                f"selector.source scores {scores.shape[-1]} actions, but the simulator has "
                f"{turn.legal.shape[-1]}. Use a policy with the simulator's action space."
            )
        return scores
