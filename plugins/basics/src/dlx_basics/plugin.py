"""The hooks that register the basic components."""

import dlx
from dlx_basics.policies import QTable, Random
from dlx_basics.replay import Uniform
from dlx_basics.selectors import EpsilonGreedy, Greedy


@dlx.hookimpl
def dlx_policies() -> dict[str, type]:
    return {"random": Random, "q-table": QTable}


@dlx.hookimpl
def dlx_replay_buffers() -> dict[str, type]:
    return {"uniform": Uniform}


@dlx.hookimpl
def dlx_action_selectors() -> dict[str, type]:
    return {"greedy": Greedy, "epsilon-greedy": EpsilonGreedy}
