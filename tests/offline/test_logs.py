"""Writing dialogue logs, and replaying them."""

import json

import numpy as np
import pytest
from agenda.helpers import write_shop

import dlx
import dlx_dialogue.log
from dlx.rng import Stream, generate_dialogue_seeds
from dlx.training.trainer import Trainer
from dlx_dialogue import DialogueLog
from dlx_offline.source import LogSource
from support import HANDCRAFTED, invoke_cli, load_corridor_spec

RULES = {"policy.use": "handcrafted-summary", "run.test_dialogues": 20}
TINY_LEARNER = {"policy": {"use": "cloning"}, "replay.use": "uniform"}


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    return dlx.run(HANDCRAFTED, RULES, out=tmp_path_factory.mktemp("rules")).directory


@pytest.fixture(scope="module")
def log_file(run_directory, tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.jsonl"
    dlx.evaluate(run_directory, log=path)
    return path


def read_documents(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def build_source(path, overrides=None):
    context = dlx.build_task_context(dlx.load_spec(HANDCRAFTED, overrides))
    return LogSource(DialogueLog(path), context.simulator, context.encoder)


def test_log_leaves_the_evaluation_unchanged_and_agrees_with_its_metrics(run_directory, tmp_path):
    path, overrides = tmp_path / "log.jsonl", {"simulator.environment": 6}

    summary = dlx.evaluate(run_directory, overrides, dialogues=520, log=path).test

    assert summary == dlx.evaluate(run_directory, overrides, dialogues=520).test
    documents = read_documents(path)
    turns = [turn for document in documents for turn in document["turns"]]
    assert len(documents) == 520
    assert sum(turn["reward"] for turn in turns) / 520 == pytest.approx(summary["reward"])
    assert {turn["probability"] for turn in turns} == {1}
    reasons = [document["termination"] for document in documents]
    assert len(set(reasons)) >= 3
    for reason in set(reasons):
        assert summary[f"ended_{reason}"] == pytest.approx(reasons.count(reason) / 520)


def test_random_actions_have_their_logged_probabilities_and_other_users(
    run_directory, log_file, tmp_path
):
    path = tmp_path / "log.jsonl"

    result = invoke_cli(
        "eval", run_directory, "--dialogues", 200, "--log", path, "--random-actions", 0.4
    )

    assert "with 40% random actions" in result.stdout
    assert "ended   user_bye " in result.stdout
    documents = read_documents(path)
    turns = [turn for document in documents for turn in document["turns"]]
    uniform = np.array([0.4 / turn["mask"].count("1") for turn in turns])
    probabilities = np.array([turn["probability"] for turn in turns])
    is_greedy = np.isclose(probabilities, 0.6 + uniform)
    assert (is_greedy | np.isclose(probabilities, uniform)).all()
    assert is_greedy.mean() == pytest.approx(0.6 + uniform.mean(), abs=0.04)
    assert {d["seed"] for d in documents}.isdisjoint(d["seed"] for d in read_documents(log_file))


@pytest.mark.parametrize("encoder", ["belief", "slots"])
@pytest.mark.parametrize(("domain", "environment"), [("lap", 3), ("sfr", 4), ("table", 6)])
def test_replay_equals_the_simulated_transitions(domain, environment, encoder, tmp_path):
    overrides = {
        "simulator.domain": str(write_shop(tmp_path / "shop")) if domain == "table" else domain,
        "simulator.environment": environment,
        "encoder.use": encoder,
    }
    trainer = Trainer(dlx.load_spec(HANDCRAFTED, overrides | TINY_LEARNER))
    simulator, path = trainer.components.simulator, tmp_path / "log.jsonl"
    seeds, rng = generate_dialogue_seeds(0, Stream.TRAINING, 0, 50), np.random.default_rng(0)
    dialogues = simulator.start_recording(seeds)
    expected = trainer.collector.run_dialogues(
        dialogues,
        len(seeds),
        trainer.progress,
        lambda scores, turn: dlx.best_legal(rng.random(scores.shape), turn),
        lambda dialogues, batch_indices: None,
    )
    probabilities = [[1.0] * int(turn_count) for turn_count in expected.metrics["turns"]]
    path.write_bytes(b"".join(dialogues.format_log(probabilities)))

    actual = build_source(path, overrides).collect_rollout(len(seeds), trainer.progress)

    np.testing.assert_equal(actual.transitions._asdict(), expected.transitions._asdict())
    np.testing.assert_equal(actual.metrics, expected.metrics)


def test_source_starts_again_after_the_last_dialogue(log_file):
    turn_counts = [len(document["turns"]) for document in read_documents(log_file)]

    progress = dlx.Progress(dialogues=38, total_dialogues=50)
    rollout = build_source(log_file).collect_rollout(5, progress)

    assert rollout.metrics["turns"].tolist() == turn_counts[18:] + turn_counts[:3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--log", "existing"], "existing already exists"),
        (["--log", "missing/log.jsonl"], "cannot write missing/log.jsonl"),
        (["--random-actions", 0.1], "Give --log"),
        (["--log", "new", "--random-actions", 0.1, "--show", 1], "omit --show"),
        (["--log", "new", "--random-actions", "nan"], "from 0 to 1, got nan"),
    ],
)
def test_invalid_log_option_changes_no_file(
    run_directory, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "existing").write_text("data")

    result = invoke_cli("eval", run_directory, *arguments)

    assert result.exit_code == 2
    assert message in result.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"existing": "data"}


def test_simulator_without_recording_leaves_no_file(tmp_path):
    spec = load_corridor_spec()
    dlx.run(spec, out=tmp_path / "run")

    with pytest.raises(dlx.InputError, match="no start_recording"):
        dlx.evaluate(tmp_path / "run", log=tmp_path / "log.jsonl", plugins=spec.plugins)

    assert not (tmp_path / "log.jsonl").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"simulator.domain": "cr"}, "line 1: the dialogue is from another task"),
        ({"simulator.environment": 4}, "line 1, turn 1: the mask is"),
    ],
)
def test_log_is_rejected_on_a_task_that_it_does_not_fit(log_file, overrides, message):
    with pytest.raises(dlx.InputError, match=message):
        build_source(log_file, overrides)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("format", 2, " has format 2"),
        ("turns", [], ': "turns" is empty'),
        ("seed", -1, ': "seed" must be a number from 0'),
        ("success", "yes", ': "success" must be of type bool'),
        ("termination", "other", ': "termination" cannot be "other"'),
        ("reward", float("nan"), ', turn 2: "reward" must be a number'),
        ("probability", 0, ', turn 2: "probability" must be a number'),
        ("action", "offer_first", ', turn 2: the action "offer_first" is masked, or is not'),
        ("mask", "0" * 40, ", turn 2: the action .* is masked"),
        ("system", ["bye"], r", turn 2: the system act is bye\(\)"),
        ("user", [[["null"], 0.6]] * 2, ', turn 2: "user" must have at most 6 acts'),
        ("user", [[["dance"], 1]], r", turn 2: the user act dance\(\) cannot occur"),
        ("user", [[["inform", ["utility", "x"]], 1]], ", turn 2: the user act .* cannot occur"),
        ("user", [[["inform", ["utility", "not available"]], 1]], ", turn 2: .* cannot occur"),
        ("user", [[[["inform"]], 1]], ", turn 2: the user act .* cannot occur"),
    ],
)
def test_invalid_value_is_reported_with_its_file_and_line(log_file, tmp_path, key, value, message):
    documents, path = read_documents(log_file), tmp_path / "edited.jsonl"
    (documents[2] if key in documents[2] else documents[2]["turns"][1])[key] = value
    path.write_text("".join(f"{json.dumps(document)}\n" for document in documents))

    with pytest.raises(dlx.InputError, match=f"edited.jsonl, line 3{message}"):
        build_source(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n", " has no dialogues"),
        (b'\n{"format":1,"tur', ", line 2: invalid JSON"),
        (b'{"format":1}', ', line 1: the key "turns" is missing'),
        (b"[1]", ", line 1: "),
        (b'"\xff"', ", line 1: "),
        (b"0" * 51, ", line 1: it has 51 bytes, and the limit is 50"),
        (b"0\n" * 51, " has 102 bytes, and the limit is 100"),
    ],
)
def test_invalid_file_is_reported(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(dlx_dialogue.log, "MAX_LINE_BYTES", 50)
    monkeypatch.setattr(dlx_dialogue.log, "MAX_LOG_BYTES", 100)
    (tmp_path / "bad.jsonl").write_bytes(content)

    with pytest.raises(dlx.InputError, match=f"bad.jsonl{message}"):
        DialogueLog(tmp_path / "bad.jsonl")[0]
