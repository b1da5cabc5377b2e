"""A policy that ignores the state, and the plugin that registers it."""

import attrs
import numpy as np

import dlx


@attrs.frozen
class ConstantPolicyOptions:
    """Scores the actions of one kind 1, and all others 0."""

    kind: str = "bye"

    def build(self, context):
        is_preferred = [action.kind == self.kind for action in context.actions]
        return ConstantPolicy(np.array(is_preferred, np.float32))


@attrs.frozen
class ConstantPolicy:
    action_scores: np.ndarray

    def scores(self, turn):
        return np.tile(self.action_scores, (len(turn.legal), 1))


class ConstantPolicyPlugin:
    @dlx.hookimpl
    def dlx_policies(self):
        return {"constant": ConstantPolicyOptions}
