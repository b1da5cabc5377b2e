"""MultiWOZ with the core's contracts and commands, and with the other plugins."""

import json

import numpy as np
import pytest
import torch

import dlx
import dlx_gym
import dlx_report
import dlx_sweep
from dlx.testing import check_encoder, check_simulator
from dlx_multiwoz.encoder import LAYOUT, BinaryEncoder
from dlx_multiwoz.plugin import Binary, Multiwoz, SharedNetworkOptions
from dlx_multiwoz.rules.actions import END_TURN
from dlx_multiwoz.simulator import ACTIONS
from dlx_networks.spec import NetworkSpec
from support import SPECS, invoke_cli, read_results

from .helpers import ACTION_INDICES, FIRST, ScriptedDialogue

STRICT = {"simulator.act_cost": 0.5, "simulator.error_rate": 0.15}
SHORT_TRAINING = {"run.iterations": 1, "run.train_dialogues": 10, "run.test_dialogues": 2}
HOTEL_GOAL = [{"domain": "hotel", "constraints": {"area": "north"}, "requests": ["phone"]}]


@pytest.fixture(scope="module")
def script_run(tmp_path_factory):
    overrides = STRICT | {"policy.masked": True, "run.test_dialogues": 200}
    return dlx.run("multiwoz_script", overrides, out=tmp_path_factory.mktemp("script"))


@pytest.fixture(scope="module")
def log_file(script_run, tmp_path_factory):
    file = tmp_path_factory.mktemp("log") / "dialogues.jsonl"
    dlx.evaluate(script_run.directory, dialogues=10, log=file, random_actions=0.1)
    return file


def train_from_log(log_file, directory):
    experience = {"experience": {"use": "log", "file": str(log_file)}}
    policy = {"use": "dqn", "network": {"use": "multiwoz-shared"}, "warm_up": 32, "batch_size": 16}
    overrides = STRICT | SHORT_TRAINING | experience | {"policy": policy, "replay.use": "uniform"}
    return dlx.run("multiwoz_script", overrides, out=directory)


def test_simulator_and_encoder_meet_the_contracts():
    options = Multiwoz(reference=True, names=True, error_rate=0.2)

    check_simulator(options)
    check_encoder(Binary(), options)


def test_encoder_starts_with_the_state_vector_and_marks_selected_actions(simulator):
    dialogue = ScriptedDialogue(simulator, HOTEL_GOAL)
    action = ACTION_INDICES["hotel-request-stars-?"]
    dialogue.batch.step(FIRST, np.array([action]))

    features = BinaryEncoder().encode(dialogue.batch.state(FIRST))[0]

    # User: hotel area and opener. Belief: hotel area. Counts: police has one row, and train's
    # class for 10 rows is the fourth.
    expected = [18, 24, 287 + 5, 324 + 5, 330 + 5, 336 + 5, 342 + 3, 348 + 5, 354 + 1, 361 + action]
    assert np.flatnonzero(features[: 361 + 208]).tolist() == expected


@pytest.mark.parametrize("width", [1, 3])
def test_network_scores_only_the_current_domain_by_slot(simulator, width):
    spec = NetworkSpec(layout=LAYOUT, actions=ACTIONS, action_output_size=width)
    dialogue = ScriptedDialogue(simulator, HOTEL_GOAL)
    features = torch.as_tensor(BinaryEncoder().encode(dialogue.batch.state(FIRST)))

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        outputs = SharedNetworkOptions().build(spec)(features).to_tensor()[0]

    def count_distinct_outputs(is_selected):
        return len(outputs[[is_selected(action.name) for action in ACTIONS]].unique(dim=0))

    assert outputs.shape == (209, width)
    assert count_distinct_outputs(lambda name: name.startswith(("taxi", "train", "general"))) == 1
    assert count_distinct_outputs(lambda name: name.startswith("hotel-request")) == 10


def test_ppo_learns_from_random_weights(tmp_path):
    overrides = {"run.iterations": 1, "run.train_dialogues": 600, "run.test_dialogues": 100}
    overrides |= {"run.parallel": 50}

    # An untrained greedy policy only ends its turns, and never succeeds.
    assert dlx.run("multiwoz_ppo", overrides, out=tmp_path).test["success"] > 0.4


class InterruptingObserver(dlx.Observer):
    def on_iteration(self, iteration):
        raise KeyboardInterrupt


def test_resumed_ppo_run_equals_an_uninterrupted_run(tmp_path):
    overrides = STRICT | SHORT_TRAINING | {"run.iterations": 2}
    with pytest.raises(KeyboardInterrupt):
        dlx.run("multiwoz_ppo", overrides, out=tmp_path / "run", observers=[InterruptingObserver()])

    dlx.run("multiwoz_ppo", overrides, out=tmp_path / "run", resume=True)
    dlx.run("multiwoz_ppo", overrides, out=tmp_path / "reference")

    assert read_results(tmp_path / "run") == read_results(tmp_path / "reference")


def test_results_have_the_benchmarks_metrics_and_the_variants_label(script_run):
    means = script_run.test.means

    assert means["success"] < means["lenient_success"] < means["complete"]
    assert 0 < means["book_rate"] < 1
    # Every turn but the first costs 1 in the return, and every act 0.5.
    expected = -40 + 120 * means["success"] - (means["turns"] - 1) - 0.5 * means["acts"]
    assert means["return"] == pytest.approx(expected)
    assert script_run.provenance["data"].startswith("generated")
    label = script_run.provenance[dlx.NON_STANDARD_KEY]
    assert label == "dlx's strict variant, act_cost = 0.5, error_rate = 0.15"


def test_show_prints_one_line_per_act_with_errors(script_run):
    result = invoke_cli("eval", script_run.directory, "--dialogues", 5, "--show", 5)
    speakers = [line.split()[0] for line in result.output.splitlines() if line.strip()]

    assert result.exit_code == 0
    assert speakers.count("end") == 5 <= speakers.count("goal")
    assert speakers.count("user") == speakers.count("system") + 5
    assert "misheard" in speakers


def test_dqn_trains_from_a_log(log_file, tmp_path):
    logged = [json.loads(line) for line in log_file.read_text().splitlines()]

    result = train_from_log(log_file, tmp_path)

    assert result.updates > 0
    assert result.train["success"] == np.mean([each["success"] for each in logged])
    user_turn_counts = [1 + sum(bool(turn["user"]) for turn in each["turns"]) for each in logged]
    assert result.train["turns"] == pytest.approx(np.mean(user_turn_counts))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda turns: turns[0].update(reward=5), r'line 1, turn 1: "reward" is 5'),
        (lambda turns: turns.pop(), "continues after the log"),
        (lambda turns: turns.append(turns[-1]), "ends here, but the log continues"),
    ],
)
def test_edited_log_is_rejected(log_file, tmp_path, edit, message):
    dialogue = json.loads(log_file.read_text().splitlines()[0])
    edit(dialogue["turns"])
    (tmp_path / "edited.jsonl").write_text(json.dumps(dialogue))

    with pytest.raises(dlx.InputError, match=message):
        train_from_log(tmp_path / "edited.jsonl", tmp_path / "run")


def test_gymnasium_info_holds_the_users_latest_items():
    env, envs = dlx_gym.make("multiwoz_script"), dlx_gym.make_vec("multiwoz_script", num_envs=2)

    _, info = env.reset(seed=1)
    _, vector_info = envs.reset(seed=0)

    assert vector_info["user_act"][1] == info["user_act"]
    assert info["user_act"][0][::2] == ["inform", ""]
    assert env.step(0)[4]["user_act"] == info["user_act"]
    steps = [env.step(END_TURN) for _ in range(20)]  # An agent that only asks for more fails.
    assert steps[-1][2]
    assert steps[-1][4]["user_act"] == [["bye", "general", "", ""]]
    assert (steps[-1][4]["turns"], steps[-1][4]["success"]) == (21, 0)


def test_sweep_and_report_compare_the_policies(tmp_path):
    (tmp_path / "sweep.toml").write_text(
        f"""
        [sweep]
        seeds = 1
        [sweep.variants]
        script = {{ spec = '{SPECS / "multiwoz_script.toml"}' }}
        rule = {{ spec = '{SPECS / "multiwoz_script.toml"}', set.policy.use = "multiwoz-rule" }}
        """
    )

    dlx_sweep.run(
        tmp_path / "sweep.toml", {"run.test_dialogues": 50}, out=tmp_path / "sweep", jobs=1
    )
    report = dlx_report.build_report(tmp_path / "sweep", metrics=["success", "book_rate"])

    html = dlx_report.write_report(report, tmp_path).read_text(encoding="utf-8")
    assert all(text in html for text in ("book_rate", "rule", "script", "generated"))
