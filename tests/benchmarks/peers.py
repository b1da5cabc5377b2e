"""Training time of Rainbow in dlx, Tianshou and sb3-contrib, each in a separate process.

All use the same simulator with 50 parallel dialogues, a replay capacity of 16,384 transitions, and
one update with batch size 256 per two dialogues on one thread. Tianshou runs the same agent as the
paper. sb3-contrib has no action masks, dueling network or prioritized replay, so it runs QR-DQN
with the paper's MLP. Both get fused Adam, and malloc thresholds that retain freed memory as in dlx.

Tianshou 2.1 requires pandas 2 and h5py, which have no wheels for Python 3.15. It runs with
pandas 3. These benchmarks never call h5py, so a module with two empty classes, `Dataset` and
`Group`, can stand in for it.
"""

import json
import sys
import tempfile
import time

import gymnasium
import numpy as np
import torch

import dlx
import dlx_gym
from dlx_dqn.learner import DqnLearner

from .common import SPECS, get_optional_data_overrides, measure_python, print_table

SPEC = dlx.load_spec(SPECS / "rainbow_lap.toml", get_optional_data_overrides())
POLICY, REPLAY, ENV_COUNT = SPEC.policy, SPEC.replay, SPEC.run.parallel
MALLOC_THRESHOLDS = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}


class UpdateTimer:
    def __init__(self):
        self.seconds, self.update_count = 0.0, 0

    def measure_call(self, function, update_count=1):
        """Call `function`, which performs `update_count` updates, and accumulate its CPU time."""
        start_time = time.process_time()
        function()
        self.seconds += time.process_time() - start_time
        self.update_count += update_count


def make_scaled_env():
    return gymnasium.wrappers.TransformReward(dlx_gym.make(SPEC), lambda r: r * POLICY.reward_scale)


def train_dlx(dialogue_count, timer):
    update = DqnLearner.update_networks
    DqnLearner.update_networks = lambda learner: timer.measure_call(lambda: update(learner))
    overrides = {
        "run.iterations": 1,
        "run.train_dialogues": dialogue_count,
        "run.test_dialogues": 1,
        "run.threads": 1,
    }
    with tempfile.TemporaryDirectory() as run_directory:
        return dlx.run(SPEC, overrides, out=run_directory).train["reward"]


def train_dlx_float32(dialogue_count, timer):
    global SPEC
    SPEC = dlx.load_spec(SPEC, {"policy.precision": "float32"})
    return train_dlx(dialogue_count, timer)


class ActionMaskWrapper(gymnasium.ObservationWrapper):
    def observation(self, observation):
        return {"obs": observation, "mask": self.unwrapped.action_masks()}


class EmptyInfoWrapper(gymnasium.Wrapper):
    """Returns an empty `info`, because Tianshou stores all of `info` with each transition."""

    def reset(self, **arguments):
        return self.env.reset(**arguments)[0], {}

    def step(self, action):
        return *self.env.step(action)[:4], {}


def train_tianshou(dialogue_count, timer):
    from tianshou.algorithm.modelfree.qrdqn import QRDQN, QRDQNPolicy
    from tianshou.algorithm.optim import TorchOptimizerFactory
    from tianshou.data import Collector, PrioritizedVectorReplayBuffer
    from tianshou.env import DummyVectorEnv
    from tianshou.utils.net.common import Net
    from tianshou.utils.torch_utils import policy_within_training_step

    env, network_options = make_scaled_env(), POLICY.network
    network = Net(
        state_shape=env.observation_space.shape,
        action_shape=int(env.action_space.n),
        hidden_sizes=network_options.shared,
        dueling_param=(
            {"hidden_sizes": network_options.advantage},
            {"hidden_sizes": network_options.value},
        ),
        num_atoms=POLICY.head.atoms,
    )
    policy = QRDQNPolicy(model=network, action_space=env.action_space)
    algorithm = QRDQN(
        policy=policy,
        optim=TorchOptimizerFactory(torch.optim.Adam, lr=POLICY.learning_rate, fused=True),
        gamma=POLICY.discount,
        num_quantiles=POLICY.head.atoms,
        target_update_freq=POLICY.target_period,
    )
    buffer = PrioritizedVectorReplayBuffer(
        REPLAY.capacity, ENV_COUNT, alpha=REPLAY.alpha, beta=REPLAY.beta
    )
    envs = DummyVectorEnv(
        [lambda: EmptyInfoWrapper(ActionMaskWrapper(make_scaled_env()))] * ENV_COUNT
    )
    envs.seed(0)
    collector = Collector(algorithm, envs, buffer, exploration_noise=True)
    collector.reset()
    returns = []
    with policy_within_training_step(policy):
        while len(returns) < dialogue_count:
            policy.set_eps_training(SPEC.selector.start * (1 - len(returns) / dialogue_count))
            returns += collector.collect(n_episode=ENV_COUNT).returns.tolist()
            if collector.collect_step >= POLICY.warm_up:
                for _ in range(int(ENV_COUNT * POLICY.updates_per_dialogue)):
                    timer.measure_call(lambda: algorithm.update(buffer, POLICY.batch_size))
    return np.mean(returns) / POLICY.reward_scale


def train_sb3_contrib(dialogue_count, timer):
    from sb3_contrib import QRDQN
    from stable_baselines3.common.env_util import make_vec_env

    envs = make_vec_env(make_scaled_env, ENV_COUNT, seed=0)
    model = QRDQN(
        "MlpPolicy",
        envs,
        learning_rate=POLICY.learning_rate,
        buffer_size=REPLAY.capacity,
        learning_starts=0,
        gamma=POLICY.discount,
        # `train_freq` cannot count episodes of a vector environment, so the loop below trains.
        gradient_steps=0,
        target_update_interval=ENV_COUNT,
        policy_kwargs={
            "net_arch": [256, 700, 700],
            "n_quantiles": POLICY.head.atoms,
            "optimizer_kwargs": {"fused": True},
        },
        device="cpu",
        seed=0,
    )
    returns, scheduled_count = [], 0
    model.exploration_schedule = lambda _: SPEC.selector.start * (1 - len(returns) / dialogue_count)
    while len(returns) < dialogue_count:
        model.learn(4 * ENV_COUNT, reset_num_timesteps=False, log_interval=None)
        returns = [reward for env in envs.envs for reward in env.get_episode_rewards()]
        previous_count = scheduled_count
        scheduled_count = int(min(len(returns), dialogue_count) * POLICY.updates_per_dialogue)
        if model.num_timesteps >= POLICY.warm_up and (count := scheduled_count - previous_count):
            timer.measure_call(lambda count=count: model.train(count, POLICY.batch_size), count)
    return np.mean(returns) / POLICY.reward_scale


TRAINING_FUNCTIONS = {
    "dlx": train_dlx,
    "dlx, float32": train_dlx_float32,
    "Tianshou": train_tianshou,
    "sb3-contrib": train_sb3_contrib,
}


def benchmark_tianshou():
    """Run a short `benchmark_peers` against Tianshou only. Start-up is a larger share of it."""
    benchmark_peers(1200, ["dlx, float32", "Tianshou"])


def benchmark_peers(dialogue_count=4000, names=TRAINING_FUNCTIONS):
    def iter_rows():
        dlx_cpu_seconds = None
        for name in names:
            env = {"OPENBLAS_NUM_THREADS": "1"} | ({} if "dlx" in name else MALLOC_THRESHOLDS)
            measurement = measure_python("-m", __name__, name, dialogue_count, env=env)
            update_count, update_seconds, reward = json.loads(measurement.stdout.splitlines()[-1])
            dlx_cpu_seconds = dlx_cpu_seconds or measurement.cpu_seconds
            yield (
                name,
                update_count,
                f"{1000 * update_seconds / update_count:.1f}",
                f"{measurement.cpu_seconds:.0f}",
                f"{measurement.cpu_seconds / dlx_cpu_seconds:.2f}",
                f"{reward:.1f}",
            )

    header = ["Library", "Updates", "ms per update", "CPU-seconds", "Ratio", "Training reward"]
    print_table(header, iter_rows())


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    update_timer = UpdateTimer()
    mean_reward = TRAINING_FUNCTIONS[sys.argv[1]](int(sys.argv[2]), update_timer)
    print(json.dumps([update_timer.update_count, update_timer.seconds, float(mean_reward)]))
