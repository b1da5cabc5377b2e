"""Double Q-learning (van Hasselt et al., 2016) as a `target` component of the DQN learner."""

import attrs
lazy from torch import Tensor

import dlx
lazy from dlx_dqn.parts import QEstimate, Target


@attrs.frozen
class Double:
    """The online network selects the next action, and the target network evaluates it."""

    def build(self, context: dlx.Context) -> Target:
        def compute_bootstrap_outputs(online_q: QEstimate, target_q: QEstimate) -> Tensor:
            return target_q.gather_outputs(online_q.select_greedy_actions())

        return compute_bootstrap_outputs


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {"target": {"double": Double}}
