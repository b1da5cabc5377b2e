"""Train sb3-contrib's MaskablePPO on a dlx simulator. This needs sb3-contrib and the `gym` extra.

Give a PyDial checkout as the argument to use the real domain instead of its stand-in.
"""

import sys
from pathlib import Path

import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.env_util import make_vec_env

import dlx_gym

SPEC = Path(__file__).parent.parent / "specs/rainbow_lap.toml"
TASK = {"simulator.domain": "cr", "simulator.environment": 1}
if sys.argv[1:]:
    TASK["simulator.data"] = sys.argv[1]

torch.set_num_threads(1)
training = make_vec_env(lambda: dlx_gym.make(SPEC, TASK), n_envs=16, seed=0)
testing = make_vec_env(lambda: dlx_gym.make(SPEC, TASK), n_envs=16, seed=1000)
model = MaskablePPO("MlpPolicy", training, n_steps=128, batch_size=256, learning_rate=1e-3, seed=0)

for steps in (0, 60_000):
    model.learn(steps)
    mean, deviation = evaluate_policy(model, testing, n_eval_episodes=1000)
    print(f"after {steps:>6,} turns: reward {mean:.2f} ± {1.96 * deviation / 1000**0.5:.2f}")
