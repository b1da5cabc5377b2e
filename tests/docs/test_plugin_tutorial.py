"""The code samples of the plugin tutorial and of the API reference run as written."""

import sys
import types

import numpy as np
import pytest
from docs.pages import execute_samples

import dlx
from support import ROOT


def execute_sample(marker):
    """Return a module with the definitions of the tutorial's sample that contains `marker`."""
    (module,) = execute_samples(ROOT / "docs/plugins.md", marker, np=np, dlx=dlx)
    return module


def create_turn(legal, **fields):
    progress = dlx.Progress(total_dialogues=1)
    return dlx.Turn(state=None, legal=np.array(legal), exploring=True, progress=progress, **fields)


def test_selector_passes_its_check_and_explores_near_the_best_legal_score(monkeypatch):
    monkeypatch.setitem(sys.modules, "dlx_cautious", plugin := execute_sample("class NearBest"))
    execute_sample("check_selector")
    scores = np.tile([9.0, 1.0, 0.97, 0.9], (50, 1))
    turn = create_turn([[False, True, True, True]] * 50, encoder=None)

    assert set(plugin.NearBest().build(dlx.Context())(scores, turn)) == {1, 2}


def test_recurrent_policy_keeps_a_state_per_dialogue():
    policy = types.SimpleNamespace(
        initial_state=np.zeros(1), update_state=np.add, compute_logits=np.negative
    )
    encoder = types.SimpleNamespace(encode=lambda state: np.ones((2, 1)))
    turn = create_turn([[True]] * 2, encoder=encoder, memory={1: np.array([5.0])})

    assert execute_sample("turn.memory").scores(policy, turn).tolist() == [[-1], [-6]]
    assert turn.memory == {0: 1, 1: 6}


def test_simulated_user_is_satisfied_by_the_handcrafted_policy(tmp_path):
    overrides = {
        "simulator": {"user": "one-slot", "domain": "cr", "environment": 1},
        "run": {"iterations": 1, "test_dialogues": 5},
    }
    spec = dlx.load_spec("handcrafted_lap", overrides, plugins=[execute_sample("OneSlotUser")])

    assert dlx.run(spec, out=tmp_path).test["success"] == 1


def test_api_reference_samples_run(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)

    _, inference = execute_samples(ROOT / "docs/api.md", "import dlx")

    assert float(capsys.readouterr().out.split()[0]) == pytest.approx(10, abs=5)
    assert inference.scores.shape == (4, len(inference.trained.action_space.actions))
