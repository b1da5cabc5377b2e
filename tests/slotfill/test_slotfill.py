"""The slot-filling task, against values derived by hand."""

import math
import random

import numpy as np
import pytest

import dlx
from benchmarks.transfer import compute_optimal_score
from dlx import testing
from dlx.training.trainer import Trainer
from dlx_slotfill.encoder import SlotScores
from dlx_slotfill.form import ASK_NEXT, REPEAT_NUMPAD, REPEAT_ORAL, SUMMARIZE_INFORM, Form
from dlx_slotfill.simulator import Slotfill
from support import SPECS, invoke_cli

SAFE_ON = SPECS / "safe_on.toml"
BATCH_INDICES = np.arange(1)


def run_dialogue(actions, **options):
    """Execute `actions` in a batch of one dialogue, and return the batch and its last step."""
    dialogues = Slotfill(**options).build(dlx.Context()).start(np.ones(1, dtype=np.uint64))
    steps = [dialogues.step(BATCH_INDICES, np.array([action])) for action in actions]
    return dialogues, tuple(field.item() for field in steps[-1])


def get_metrics(dialogues):
    return {name: values.item() for name, values in dialogues.measures(BATCH_INDICES).items()}


def evaluate_handcrafted(kind, **simulator):
    overrides = {"policy": {"use": f"slotfill-{kind}"}, "simulator": simulator}
    return Trainer(dlx.load_spec(SAFE_ON, overrides)).evaluate(4000)


def test_reward_metric_is_discounted_per_turn_after_the_first():
    dialogues, step = run_dialogue([ASK_NEXT, ASK_NEXT, SUMMARIZE_INFORM], slots=2, error_rate=0)

    assert step == (100, True, False)
    assert get_metrics(dialogues) == pytest.approx({"reward": 81, "success": 1, "hangup": 0})


@pytest.mark.parametrize(
    ("actions", "error_rate"),
    [([ASK_NEXT], 0), ([ASK_NEXT, ASK_NEXT, REPEAT_NUMPAD], 1), ([ASK_NEXT] * 2, 1)],
    ids=["unfilled slot", "keypad corrects only the current slot", "all misrecognized"],
)
def test_incorrect_summary_clears_the_slots(actions, error_rate):
    dialogues, step = run_dialogue(
        [*actions, SUMMARIZE_INFORM], slots=2, error_rate=error_rate, p=0
    )

    assert step == (0, False, False)
    assert dialogues.state(BATCH_INDICES)[0].scores == ()


def test_keypad_input_is_never_misrecognized():
    dialogues, _ = run_dialogue([ASK_NEXT, REPEAT_NUMPAD], slots=1, error_rate=1, p=0)

    assert dialogues.state(BATCH_INDICES) == [Form(1, (1.0,), 1)]
    assert dialogues.step(BATCH_INDICES, np.array([SUMMARIZE_INFORM])).reward == 100


def test_hangup_penalty_affects_step_reward_but_not_reward_metric():
    dialogues, step = run_dialogue([ASK_NEXT, REPEAT_NUMPAD], p=1, hangup_penalty=500)

    assert step == (-500, True, False)
    assert get_metrics(dialogues) == {"reward": 0, "success": 0, "hangup": 1}
    with pytest.raises(ValueError, match="action 0 for a finished dialogue"):
        dialogues.step(BATCH_INDICES, np.array([ASK_NEXT]))


def test_turn_limit_truncates_without_hangup():
    dialogues, step = run_dialogue([ASK_NEXT] + [REPEAT_ORAL] * 24)

    assert step == (0, False, True)
    assert get_metrics(dialogues) == {"reward": 0, "success": 0, "hangup": 0}


def test_action_without_a_target_slot_is_masked_and_has_no_effect():
    empty, step = run_dialogue([REPEAT_NUMPAD], p=1)
    full, _ = run_dialogue([ASK_NEXT] * 2, slots=1)

    assert step == (0, False, False)
    assert empty.legal(BATCH_INDICES).tolist() == [[True, False, False, True]]
    assert full.legal(BATCH_INDICES).tolist() == [[False, True, True, True]]


def test_safe_policy_matches_analytic_reward_without_hangups():
    # Turns per slot are geometric, so the mean discount per slot is 0.7 * 0.9 / (1 - 0.3 * 0.9).
    metrics = evaluate_handcrafted("safe", p=1)

    assert metrics["reward"] == pytest.approx(100 * (0.63 / 0.73) ** 5, abs=0.4)
    assert metrics["hangup"] == 0


def test_unsafe_policy_matches_analytic_reward_and_hangup_rate():
    metrics = evaluate_handcrafted("unsafe", p=0.2)

    assert metrics["reward"] == pytest.approx(100 * (0.9 * (0.7 + 0.3 * 0.8 * 0.9)) ** 5, abs=1.1)
    assert metrics["hangup"] == pytest.approx(1 - (1 - 0.3 * 0.2) ** 5, abs=0.02)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ({"slots": 1}, 0.2 * math.sqrt(2 / math.pi)),  # the mean of the half-Gaussian
        ({"slots": 1, "hangup": "poisson"}, math.exp(-2)),  # a tolerance of 0
        ({"slots": 3, "hangup": "poisson"}, math.exp(-2) * (1 + 2 + 2)),  # of 0, 1 or 2
    ],
)
def test_population_hangup_rate_matches_the_user_distribution(model, expected):
    metrics = evaluate_handcrafted("unsafe", population=True, error_rate=1, **model)

    assert metrics["hangup"] == pytest.approx(expected, abs=0.02)


def test_sampled_hangup_probability_is_clipped_to_1():
    assert Slotfill(p_spread=1e6).sample_user(random.Random(0)).p == 1


def test_user_seed_defaults_to_run_seed():
    def describe_user(seed, **options):
        return Slotfill(**options).build(dlx.Context(dlx.RunOptions(seed=seed))).provenance["user"]

    assert describe_user(3) == describe_user(4, user=3) != describe_user(4)
    assert describe_user(0) == describe_user(4, user=0)
    assert describe_user(3, p=0) == "p = 0"


@pytest.mark.parametrize(
    ("p", "slot_discount"), [(0, 0.9 * (0.4 + 0.6 * 0.9)), (0.3, 0.4 * 0.9 / (1 - 0.6 * 0.9))]
)
def test_dynamic_programming_matches_the_analytic_optimum(p, slot_discount):
    assert compute_optimal_score(p, 0.6, turn_limit=100) == pytest.approx(100 * slot_discount**5)


def test_encoder_separates_current_score_from_lowest_earlier_score():
    context = dlx.Context(simulator=Slotfill(slots=3).build(dlx.Context()))
    encoder = SlotScores(bins=2, keypad_requests=1).build(context)

    features = encoder.encode([Form(3, (0.2, 0.9, 1.0), 4), Form(3, (0.9, 0.2))])

    assert features.tolist() == [[0, 0, 0, 1, 0, 1, 1, 0, 0, 1], [0, 0, 1, 0, 1, 0, 0, 1, 1, 0]]


@pytest.mark.parametrize(
    ("simulator", "key"),
    [
        ({"user": 0, "p": 0.1}, "p"),
        ({"p": 0.0, "population": True}, "population"),
        ({"p": 0.1, "hangup": "poisson"}, "p"),
        ({"p": 1.5}, "p"),
        ({"slots": 25}, "turn_limit"),
    ],
)
def test_invalid_options_are_rejected_by_key(simulator, key):
    with pytest.raises(dlx.SpecError) as caught:
        dlx.load_spec(SAFE_ON, {"simulator": simulator})

    assert [problem.key for problem in caught.value.problems] == [f"simulator.{key}"]


@pytest.mark.parametrize("spec", ["safe_on", "unsafe_on", "safe/source", "safe/poisson"])
def test_shipped_specs_satisfy_the_contracts(spec):
    testing.check_spec(dlx.load_spec(SPECS / f"{spec}.toml"))


def test_transcript_reports_the_hangup(tmp_path):
    overrides = {"policy": {"use": "slotfill-unsafe"}, "simulator": {"p": 1, "error_rate": 1}}
    dlx.run(SAFE_ON, overrides | {"run.iterations": 1}, out=tmp_path)

    output = invoke_cli("eval", tmp_path, "--show", 1).output

    assert all(text in output for text in ("p = 1", "slot 1 is misheard", "hangs up", "failure"))
