"""Loading a trained DQN: for inference, and to resume on a CPU with other capabilities."""

import json

import numpy as np
import pytest
import torch
from dqn.factories import compute_initial_scores, load_small_spec

import dlx
from dlx.training.trainer import Trainer
from support import FakePlugins, read_results


@pytest.mark.parametrize("tested", ["online", "target"])
def test_inference_policy_reproduces_evaluation_scores_without_replay(tested):
    spec = load_small_spec(["noisy"], {"policy.tested": tested, "policy.warm_up": 0})
    trainer = Trainer(spec)
    trainer.train(8)
    learner = trainer.components.policy

    policy = spec.policy.build_inference_policy(dlx.build_task_context(spec).part("policy"))
    policy.restore({"network": learner.save()["network"]})

    np.testing.assert_array_equal(
        compute_initial_scores(policy, exploring=False),
        compute_initial_scores(learner, exploring=False),
    )
    assert not isinstance(policy, dlx.Learner)


def test_load_policy_does_not_read_start_from_checkpoint(tmp_path):
    untrained = {"run.iterations": 1, "run.train_dialogues": 0}
    source, run = tmp_path / "source", tmp_path / "run"
    dlx.run(load_small_spec(overrides=untrained), out=source)
    result = dlx.run(load_small_spec(overrides=untrained | {"policy.start_from": source}), out=run)
    (copied_checkpoint,) = run.glob("inputs/**/checkpoint.safetensors")

    copied_checkpoint.write_bytes(b"corrupt")

    assert dlx.evaluate(run, plugins=[FakePlugins()]).test == result.test


class InterruptingObserver(dlx.Observer):
    def on_iteration(self, result):
        raise KeyboardInterrupt


@pytest.mark.parametrize(("has_bfloat16", "expected"), [(True, "bfloat16"), (False, "float32")])
def test_auto_precision_resumes_with_recorded_value(has_bfloat16, expected, tmp_path, monkeypatch):
    spec, capabilities = load_small_spec(), {"avx512_bf16": has_bfloat16}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    dlx.run(spec, out=tmp_path / "uninterrupted")
    with pytest.raises(KeyboardInterrupt):
        dlx.run(spec, out=tmp_path / "resumed", observers=[InterruptingObserver()])

    capabilities["avx512_bf16"] = not has_bfloat16
    dlx.run(spec, out=tmp_path / "resumed", resume=True)

    manifest = json.loads((tmp_path / "resumed/run.json").read_text())
    assert manifest["provenance"]["policy.precision"] == expected
    assert read_results(tmp_path / "resumed") == read_results(tmp_path / "uninterrupted")
