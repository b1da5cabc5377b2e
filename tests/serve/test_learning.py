"""dlx serve --learn: exploration, the outcomes that it learns from, and its runs."""

import collections
import contextlib
import itertools
import shutil
import time

import attrs
import numpy as np
import pytest
from chat.campsites import CAMPSITE_TABLE, FULL_QUERY, make_run
from serve.servers import serve_in_subprocess, serve_in_thread, wait_until

import dlx
import dlx_chat
from dlx.storage import RunDirectory, lock_directory
from dlx_dialogue import DialogueAct, Item, serialize_act
from dlx_serve.deployment import Deployment
from dlx_serve.learning.experience import label_dialogue
from dlx_serve.learning.lifecycle import enable_exploration, load_latest_policy
from dlx_serve.learning.options import LearningConfig
from dlx_serve.learning.output_directory import OutputDirectory
from dlx_serve.learning.trainer import PolicyTrainer
from dlx_serve.store import Store
from support import format_set_flags, invoke_cli

SMALL = {
    "learning.interval": 3,
    "learning.policy.early_updates": 2,
    "learning.policy.batch_size": 8,
}
GREEDY = {"learning.selector.transfer_start": 0, "learning.selector.random_start": 0}
GREEDY |= {"learning.selector.random_end": 0}
NORTH = DialogueAct("inform", (Item("region", "north"),))


@pytest.fixture
def config(run_directory, tmp_path, database):
    return LearningConfig(run_directory, SMALL, tmp_path / "out", str(database))


def create_deployment(config, overrides=None):
    deployment = Deployment(config.source, {})
    overrides = config.overrides | (overrides or {})
    enable_exploration(deployment, attrs.evolve(config, overrides=overrides), seed=0)
    return deployment


def run_conversations(client, count, texts=(FULL_QUERY, "bye"), success=True):
    for _ in range(count):
        conversation_id = client.start_conversation()
        for text in texts:
            client.send_text(conversation_id, text)
        if success is not None:
            client.send_feedback(conversation_id, success)


def read_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def get_dialogue_count(run):
    return RunDirectory(run).read_metrics()[-1]["dialogues"]


def test_server_without_learn_never_explores(client, store):
    run_conversations(client, 20, ["north"])

    turns = [dialogue.to_logged_dialogue().turns[0] for dialogue in store.read_dialogues()]
    assert len({turn.action for turn in turns}) == 1
    assert [turn.probability for turn in turns] == [1] * 20


def test_selector_samples_the_mixture_and_reports_its_probability(config):
    schedule = {"learning.selector.transfer_start": 0.25, "learning.selector.random_start": 0.8}
    selector = create_deployment(config, schedule).agent.selector
    mask, scores = np.array([False, True, True, True]), np.array([9, 1, 2, 0])

    counts = collections.Counter(selector(None, mask, scores) for _ in range(1000))

    # The random policy has 0.75 * 0.8 = 0.6 for three legal actions, and the source has the rest.
    assert dict(counts.keys()) == pytest.approx({1: 0.2, 2: 0.6, 3: 0.2})
    for (_, probability), count in counts.items():
        assert count / 1000 == pytest.approx(probability, abs=0.04)


def test_outcome_is_the_feedback_or_else_failure_without_a_goodbye(client, store):
    run_conversations(client, 1, success=True)
    run_conversations(client, 1, success=False)
    run_conversations(client, 1, [FULL_QUERY], success=None)
    run_conversations(client, 1, success=None)
    store.expire_conversations(time.time() + 1)

    labelled = [label_dialogue(dialogue) for dialogue in store.read_dialogues()]

    returns = [(d.success, sum(turn.reward for turn in d.turns)) for d in labelled if d]
    assert len(labelled) == 4
    assert returns == [(True, 18), (False, -2), (False, -1)]


@pytest.mark.parametrize("rewarded_type", ["confirm", "request"])
def test_feedback_determines_the_action_that_is_served(config, store, rewarded_type):
    overrides = {"learning.policy.early_updates": 80, "learning.policy.batch_size": 16}
    config = attrs.evolve(config, overrides=SMALL | overrides)
    deployment = create_deployment(config, GREEDY)
    agent, selector = deployment.agent, deployment.agent.selector
    names = [action.name for action in agent.actions]
    actions = itertools.cycle(map(names.index, ["confirm_region", "request_dogs"]))
    agent.selector = lambda *_: (next(actions), 0.5)
    with serve_in_thread(deployment, config.database) as client:
        for _ in range(4):
            conversation_id = client.start_conversation()
            reply = client.send_acts(conversation_id, [[serialize_act(NORTH), 0.7]])
            client.send_feedback(conversation_id, reply["act"][0] == rewarded_type)
    agent.selector = selector

    PolicyTrainer(config, store).train_if_due()
    load_latest_policy(agent)

    assert agent.start().hear([(NORTH, 0.7)]).move.act.type == rewarded_type


def test_learning_resumes_from_the_directory_and_leaves_the_source_unchanged(config, store):
    source_files = read_files(config.source)
    with serve_in_thread(create_deployment(config), config.database) as client:
        run_conversations(client, 2)
        assert PolicyTrainer(config, store).train_if_due() is None
        run_conversations(client, 1)
        with lock_directory(config.output_directory):  # as while another server trains
            assert PolicyTrainer(config, store).train_if_due() is None
        first_run = PolicyTrainer(config, store).train_if_due()
        assert PolicyTrainer(config, store).train_if_due() is None
        run_conversations(client, 3)
    shutil.copytree(first_run, OutputDirectory(config.output_directory).staging_path)
    store.delete_conversations(ids=[store.read_dialogues()[0].conversation_id])

    second_run = PolicyTrainer(config, store).train_if_due()

    assert (first_run.name, get_dialogue_count(first_run)) == ("policy-000003", 3)
    assert (second_run.name, get_dialogue_count(second_run)) == ("policy-000006", 5)
    assert dlx.evaluate(second_run, dialogues=5).test.dialogues == 5
    assert dlx_chat.load(second_run).start().say(FULL_QUERY).offered_rows
    assert read_files(config.source) == source_files
    result = invoke_cli("report", second_run, "--out", second_run.parents[1] / "report")
    assert result.exit_code == 0, result.output


def test_table_source_learns_from_dialogues_before_and_after_an_edit(config, store, tmp_path):
    table = shutil.copy(CAMPSITE_TABLE, tmp_path / "campsites.csv")
    config = attrs.evolve(config, source=table)
    deployment = create_deployment(config)
    with serve_in_thread(deployment, config.database) as client:
        run_conversations(client, 3)
    PolicyTrainer(config, store).train_if_due()
    table.write_text("\n".join(table.read_text().splitlines()[:-1]))
    deployment.reload_if_changed()
    deployment.reload_if_changed()
    with serve_in_thread(deployment, config.database) as client:
        run_conversations(client, 3)

    run = PolicyTrainer(config, store).train_if_due()

    assert get_dialogue_count(run) == 6
    assert dlx_chat.load(run).domain.row_count == deployment.agent.domain.row_count == 39


def test_command_trains_in_the_background_and_deploys_the_run(config):
    arguments = ["--learn", "--out", config.output_directory, *format_set_flags(SMALL)]
    with serve_in_subprocess(config.source, config.database, *arguments) as (process, client):
        run_conversations(client, 3)
        wait_until(OutputDirectory(config.output_directory).list_runs)
        assert "policy-000003, from 3 dialogues" in process.stdout.readline()
        run_conversations(client, 1)

    assert process.returncode == 0
    with contextlib.closing(Store(config.database)) as store:
        assert len(store.read_dialogues()) == 4


def test_corrupt_run_is_not_deployed(config, caplog):
    agent = create_deployment(config, GREEDY).agent
    expected_action = agent.start().hear(NORTH).action
    (config.output_directory / "policy-000100").mkdir()

    load_latest_policy(agent)

    assert "the current policy stays in use" in caplog.text
    assert agent.start().hear(NORTH).action == expected_action


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"learning.intervall": 5}, 'Did you mean "interval"'),
        ({"learning.selector.random_end": 2}, "learning.selector.random_end: must be at most 1"),
        ({"learning.policy.learning_rate": 0}, "policy.learning_rate: must be greater than 0"),
    ],
)
def test_invalid_setting_is_reported_before_serving(config, overrides, message):
    with pytest.raises(dlx.InputError, match=message):
        create_deployment(config, overrides)


def test_output_directory_must_belong_to_the_source(config, tmp_path):
    create_deployment(config)
    with pytest.raises(dlx.InputError, match="another source policy"):
        create_deployment(attrs.evolve(config, source=CAMPSITE_TABLE))
    with pytest.raises(dlx.InputError, match="within the source run"):
        create_deployment(attrs.evolve(config, output_directory=config.source / "out"))
    with pytest.raises(dlx.InputError, match="already holds other data"):
        create_deployment(attrs.evolve(config, output_directory=tmp_path))


def test_output_directory_of_another_database_is_rejected(config):
    (config.output_directory / "policy-000100").mkdir(parents=True)
    arguments = "--database", config.database, "--learn", "--out", config.output_directory

    result = invoke_cli("serve", config.source, "--port=0", *arguments)

    assert result.exit_code == 2
    assert "a policy from 100 dialogues, but only 0 have finished" in result.output


def test_source_with_scripted_actions_is_rejected(config, tmp_path):
    with pytest.raises(dlx.InputError, match="handcrafted-summary"):
        create_deployment(attrs.evolve(config, source=make_run(tmp_path / "rules", "cr")))


@pytest.mark.parametrize("arguments", [["--learn"], ["--out", "out"]])
def test_learn_and_out_require_each_other(run_directory, arguments):
    result = invoke_cli("serve", run_directory, *arguments)

    assert result.exit_code == 2
    assert "--learn and --out DIRECTORY require each other" in result.output
