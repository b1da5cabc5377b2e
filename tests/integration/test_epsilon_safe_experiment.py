"""The results of the ε-safe experiment on the slot-filling task."""

import pytest

from benchmarks.transfer import compute_optimal_score, evaluate_adaptation, read_learning_curves
from support import SPECS, format_set_flags, spawn_cli, wait_for_process


@pytest.mark.parametrize(("p", "expected_requests"), [(0, 3), (0.05, None), (0.3, 0)])
def test_safe_on_reward_is_within_5_percent_of_the_optimum(tmp_path, p, expected_requests):
    reward, keypad_requests = evaluate_adaptation(p, 1, tmp_path, test_dialogue_count=1500)

    assert reward == pytest.approx(compute_optimal_score(p, 0.6), rel=0.05)
    if expected_requests is not None:  # On average, three of five slots are misrecognized.
        assert keypad_requests == pytest.approx(expected_requests, abs=0.2)


def test_sweep_imports_no_torch_or_numba_and_safe_on_reduces_hangups(tmp_path):
    for name in ("torch", "numba"):  # These stubs shadow the libraries, also in the workers.
        stub = f"open(__file__ + '.imported', 'w').close()\nraise ImportError('no {name}')"
        (tmp_path / f"{name}.py").write_text(stub)
    arguments = ["--out", tmp_path / "out", "--jobs", 1, "--set", "run.seed=1"]
    arguments += format_set_flags({"sweep.axes": {'"simulator.user"': [0, 1, 2, 3]}})

    exit_code, output = wait_for_process(
        spawn_cli(
            "sweep", SPECS / "epsilon_safe.toml", *arguments, env={"PYTHONPATH": str(tmp_path)}
        )
    )

    assert exit_code == 0, output
    assert not list(tmp_path.glob("*.imported"))
    results = read_learning_curves(tmp_path / "out")
    safe = results.pop("safe_on")
    assert list(results) == ["unsafe_on", "no_transfer"]
    for baseline in results.values():
        assert safe["train_hangup"][:, 0].sum() < baseline["train_hangup"][:, 0].sum() / 5
        assert safe["test_reward"][:, -1].mean() > baseline["test_reward"][:, -1].mean() - 1
