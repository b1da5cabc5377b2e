"""The observer's event file, read with TensorBoard's own loader."""

import re
import sys

import pytest

import dlx
from dlx.storage import RunDirectory
from dlx.storage.run_writer import RunWriter
from support import HANDCRAFTED, invoke_cli, load_corridor_spec

pytest.importorskip("tensorboardX")
event_file_loader = pytest.importorskip("tensorboard.backend.event_processing.event_file_loader")

OBSERVER_OVERRIDES = {"observers": [{"use": "tensorboard"}]}


def read_scalars(run_directory, tag):
    """Return every logged (step, value) of `tag`, including duplicates that the viewer hides."""
    files = sorted((run_directory / "tensorboard").iterdir())
    loaders = [event_file_loader.LegacyEventFileLoader(str(file)) for file in files]
    return [
        (event.step, value.simple_value)
        for loader in loaders
        for event in loader.Load()
        for value in event.summary.value
        if value.tag == tag
    ]


def read_expected_scalars(run_directory, group, name):
    rows = RunDirectory(run_directory).read_metrics()
    return [(row["dialogues"], pytest.approx(row[group][name], rel=1e-6)) for row in rows]


def test_scalars_equal_metrics_with_training_dialogue_count_as_step(tmp_path):
    dlx.run(load_corridor_spec(OBSERVER_OVERRIDES | {"run.validation_dialogues": 5}), out=tmp_path)

    assert [step for step, _ in read_scalars(tmp_path, "test/reward")] == [50, 100, 150]
    for tag, group, name in [
        ("test/reward", "test", "reward"),
        ("validation/reward", "validation", "reward"),
        ("train/turns", "train", "turns"),
        ("selector/epsilon", "recorded", "selector/epsilon"),
    ]:
        assert read_scalars(tmp_path, tag) == read_expected_scalars(tmp_path, group, name)


@pytest.mark.parametrize("iteration", [1, 2, 3])
def test_resume_logs_each_scalar_once(tmp_path, monkeypatch, iteration):
    save_checkpoint = RunWriter.save_checkpoint

    def save_or_interrupt(writer, state):
        if state["iterations"] == iteration:
            raise KeyboardInterrupt
        save_checkpoint(writer, state)

    monkeypatch.setattr(RunWriter, "save_checkpoint", save_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        dlx.run(load_corridor_spec(OBSERVER_OVERRIDES), out=tmp_path)
    monkeypatch.undo()
    assert len(read_scalars(tmp_path, "test/reward")) == iteration - 1

    for _ in range(2):
        dlx.run(load_corridor_spec(OBSERVER_OVERRIDES), out=tmp_path, resume=True)
        expected = read_expected_scalars(tmp_path, "test", "reward")
        assert read_scalars(tmp_path, "test/reward") == expected


def test_resume_skips_a_non_finite_recorded_value(tmp_path):
    dlx.run(load_corridor_spec(OBSERVER_OVERRIDES), out=tmp_path)
    metrics_file = RunDirectory(tmp_path).metrics_file
    text = re.sub(r'(epsilon": )[\d.]+', r"\1null", metrics_file.read_text(), count=1)
    metrics_file.write_text(text)

    dlx.run(load_corridor_spec(OBSERVER_OVERRIDES), out=tmp_path, resume=True)

    assert [step for step, _ in read_scalars(tmp_path, "selector/epsilon")] == [100, 150]


def test_step_is_the_iteration_number_without_training(tmp_path):
    dlx.run(load_corridor_spec(OBSERVER_OVERRIDES | {"run.train_dialogues": 0}), out=tmp_path)

    assert [step for step, _ in read_scalars(tmp_path, "test/reward")] == [1, 2, 3]
    assert read_scalars(tmp_path, "train/reward") == []


def test_check_reports_missing_tensorboardx(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)

    result = invoke_cli("check", HANDCRAFTED, "--set", 'observers=[{use="tensorboard"}]')

    assert result.exit_code == 2
    assert "observers[0].use: tensorboardX is not installed" in result.output
