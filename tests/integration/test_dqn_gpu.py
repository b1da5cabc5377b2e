"""The DQN learner on a GPU, compared with the CPU. Skipped without a GPU."""

import pytest
import torch

import dlx
from dlx.storage import RunDirectory
from dlx.training.trainer import Trainer
from support import RAINBOW, SPECS, TINY_RAINBOW_OVERRIDES

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU is available")

GPU_OVERRIDES = {"policy.device": "cuda"}
AGENTS = {
    "rainbow": (RAINBOW, {}),
    "cvar": (RAINBOW, {"policy.head.cvar": 0.25}),
    "categorical": (RAINBOW, {"policy.head": {"use": "categorical"}}),
    "noisy": (RAINBOW, {"policy.linear": "noisy"}),
    "dqn": (SPECS / "dqn_lap.toml", {"policy.max_gradient_norm": 1}),
    "slotnet": (SPECS / "slotnet_lap.toml", {}),
}


def compute_initial_losses_and_gradient(spec_file, overrides):
    no_updates = {"run.seed": 1, "policy.warm_up": 10**6, "policy.precision": "float32"}
    trainer = Trainer(dlx.load_spec(spec_file, overrides | no_updates | {"simulator.domain": "cr"}))
    trainer.train(50)
    learner = trainer.components.policy
    losses, _ = learner.compute_losses(trainer.components.replay.sample(64).transitions)
    parameters = list(learner.online_policy.network.parameters())
    gradients = torch.autograd.grad(losses.sum(), parameters, materialize_grads=True)
    return losses.detach().cpu(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()


@pytest.mark.parametrize("agent", AGENTS)
def test_gpu_losses_and_gradients_match_cpu(agent):
    spec_file, overrides = AGENTS[agent]
    cpu_results = compute_initial_losses_and_gradient(spec_file, overrides)
    gpu_results = compute_initial_losses_and_gradient(spec_file, overrides | GPU_OVERRIDES)
    for actual, expected in zip(gpu_results, cpu_results, strict=True):
        assert (actual - expected).norm() < 1e-3 * expected.norm()


def test_gpu_run_can_be_evaluated_on_cpu(tmp_path):
    dlx.run(RAINBOW, TINY_RAINBOW_OVERRIDES | GPU_OVERRIDES | {"run.seed": 1}, out=tmp_path)
    assert RunDirectory(tmp_path).read_metrics()[-1]["recorded"]["policy/loss"] > 0
    gpu_reward = dlx.evaluate(tmp_path).test["reward"]
    cpu_reward = dlx.evaluate(tmp_path, {"policy.device": "cpu"}).test["reward"]
    assert cpu_reward == pytest.approx(gpu_reward, abs=0.5)
