"""Training from a dialogue log."""

import math
import shutil

import numpy as np
import pytest
import torch

import dlx
from dlx.training.trainer import Trainer
from dlx_offline.learners import compute_softmax_gap
from support import HANDCRAFTED, ROOT, SPECS, read_results

EXAMPLES = ROOT / "examples/offline"
SHORT_RUN = {
    "simulator.domain": "cr",
    "policy.batch_size": 16,
    "policy.updates_per_dialogue": 0.2,
    "run.iterations": 3,
    "run.train_dialogues": 40,
    "run.test_dialogues": 20,
    "run.parallel": 20,
}


@pytest.fixture(scope="module")
def log_file(tmp_path_factory):
    directory = tmp_path_factory.mktemp("logs")
    overrides = {"policy.use": "handcrafted-summary", "simulator.domain": "cr"}
    dlx.run(HANDCRAFTED, overrides | {"run.test_dialogues": 100}, out=directory / "rules")
    dlx.evaluate(directory / "rules", log=directory / "log.jsonl", random_actions=0.1)
    return directory / "log.jsonl"


def load_example(name, log_file, overrides=None):
    overrides = SHORT_RUN | {"experience.file": str(log_file)} | (overrides or {})
    return dlx.load_spec(EXAMPLES / f"{name}.toml", overrides)


class Interruption(dlx.Observer):
    def on_iteration(self, iteration):
        raise KeyboardInterrupt


def test_softmax_gap_ignores_masked_actions():
    # At temperature 2, the legal scores 0 and 2 ln 3 have the soft maximum 2 ln(1 + 3).
    scores = torch.tensor([[0.0, 2 * math.log(3), 9.0]] * 2)
    mask = torch.tensor([[True, True, False]] * 2)

    gaps = compute_softmax_gap(scores, mask, torch.tensor([0, 1]), temperature=2.0)

    torch.testing.assert_close(gaps, torch.tensor([2 * math.log(4), 2 * math.log(4 / 3)]))


def test_conservative_loss_is_the_td_loss_plus_the_weighted_penalty(log_file):
    plain, conservative = (
        Trainer(
            load_example("cql", log_file, {"policy.penalty_weight": w, "policy.temperature": 1})
        )
        for w in (0, 0.5)
    )
    batch = plain.collect_rollout(5).transitions

    td_losses, td_errors = plain.components.policy.compute_losses(batch)
    losses, errors = conservative.components.policy.compute_losses(batch)

    inputs = torch.tensor(batch.features), torch.tensor(batch.legal)
    scores = plain.components.policy.online_policy.estimate_q(*inputs).compute_scores().detach()
    executed = scores.numpy()[np.arange(batch.size), batch.action]
    penalties = np.log((np.exp(scores.numpy()) * batch.legal).sum(axis=1)) - executed
    np.testing.assert_allclose((losses - td_losses).detach(), 0.5 * penalties, atol=1e-5)
    torch.testing.assert_close(errors, td_errors)


@pytest.mark.parametrize("name", ["cloning", "cql"])
def test_learner_succeeds_after_training_only_on_the_log(name, log_file, tmp_path):
    overrides = {"policy.updates_per_dialogue": 3, "policy.batch_size": 32, "run.iterations": 1}
    overrides |= {"run.train_dialogues": 100, "run.test_dialogues": 100}
    if name == "cql":
        overrides["policy.penalty_weight"] = 0.3

    result = dlx.run(load_example(name, log_file, overrides), out=tmp_path)

    assert result.test["success"] > 0.7
    assert dlx.evaluate(tmp_path).test == result.test


@pytest.mark.parametrize("name", ["cloning", "cql"])
def test_run_resumes_exactly_from_its_copy_of_a_deleted_log(name, log_file, tmp_path):
    copy = shutil.copy(log_file, tmp_path / "log.jsonl")
    spec_file, overrides = EXAMPLES / f"{name}.toml", SHORT_RUN | {"experience.file": str(copy)}
    overrides |= {"encoder.use": "belief", "policy.network": {"use": "mlp", "hidden": [8]}}
    assert dlx.run(spec_file, overrides, out=tmp_path / "uninterrupted").updates > 0
    with pytest.raises(KeyboardInterrupt):
        dlx.run(spec_file, overrides, out=tmp_path / "resumed", observers=[Interruption()])

    copy.write_text("".join(log_file.read_text().splitlines(keepends=True)[1:]))
    with pytest.raises(dlx.InputError, match=r"experience\.file"):
        dlx.run(spec_file, overrides, out=tmp_path / "resumed", resume=True)
    copy.unlink()
    dlx.run(spec_file, overrides, out=tmp_path / "resumed", resume=True)

    assert read_results(tmp_path / "resumed") == read_results(tmp_path / "uninterrupted")


@pytest.mark.parametrize("name", ["cloning", "cql"])
def test_online_run_starts_from_the_offline_policy(name, log_file, tmp_path):
    offline = dlx.run(load_example(name, log_file), out=tmp_path / "offline")
    overrides = SHORT_RUN | {"policy.start_from": str(offline.directory), "run.iterations": 2}
    overrides |= {"policy.early_updates": 0, "policy.warm_up": 1001}

    result = dlx.run(
        SPECS / "slotnet_lap.toml", overrides | {"run.iterations": 1}, out=tmp_path / "a"
    )
    trained = dlx.run(
        SPECS / "slotnet_lap.toml", overrides | {"policy.warm_up": 0}, out=tmp_path / "b"
    )

    assert (result.updates, result.test) == (0, offline.test)
    assert trained.updates == 16


@pytest.mark.parametrize(
    ("spec_name", "overrides", "message"),
    [
        ("enac_lap", {}, "only from actions that it has sampled itself"),
        ("slotnet_lap", {"tasks": [{"environment": 1}, {"environment": 3}]}, "on one task"),
        ("slotnet_lap", {"experience.file": str(HANDCRAFTED)}, "line 1: invalid JSON"),
    ],
)
def test_invalid_spec_is_rejected_before_training(spec_name, overrides, message, log_file):
    experience = {"experience.use": "log", "experience.file": str(log_file)}

    with pytest.raises(dlx.SpecError, match=message):
        dlx.load_spec(SPECS / f"{spec_name}.toml", experience | overrides)
