"""Logs of conversations with real users, and their replay."""

import json

import numpy as np
import pytest
from chat.campsites import FULL_QUERY, SCRIPT, make_run, write_domain
from click.testing import CliRunner

import dlx
import dlx_chat
from dlx.cli import main
from dlx_chat import DialogueAct, Item, Move
from dlx_dialogue import DialogueLog, LoggedDialogue
from dlx_offline.source import LogSource, replay_dialogues
from support import HANDCRAFTED

LINES = [
    *SCRIPT[:-1],
    *(
        "help",
        "repeat that",
        "the cheapest",
        "show me three",
        "the second one",
        "forget the region",
    ),
    *("under 5", "cheaper", "by the sea or a lake", "not in the south", "any price"),
]


@pytest.fixture(scope="module")
def domain_directory(tmp_path_factory):
    return write_domain(tmp_path_factory.mktemp("conversations") / "domain")


@pytest.fixture(scope="module")
def run_directory(domain_directory):
    return make_run(domain_directory.parent / "run", domain_directory)


@pytest.fixture(scope="module")
def task(domain_directory):
    overrides = {"simulator.domain": str(domain_directory), "encoder.use": "slots"}
    context = dlx.build_task_context(dlx.load_spec(HANDCRAFTED, overrides))
    return context.simulator, context.encoder


@pytest.fixture(scope="module")
def agent(run_directory):
    return dlx_chat.load(run_directory)


def run_conversation(agent, *lines):
    conversation = agent.start()
    for line in lines:
        conversation.say(line)
    return conversation


def run_chat(run_directory, log, *lines):
    arguments = ["chat", str(run_directory), "--log", str(log)]
    return CliRunner().invoke(main, arguments, input="".join(f"{line}\n" for line in lines))


def test_replay_gives_the_states_that_the_policy_saw(agent, task, monkeypatch):
    rng, expected, dialogues = np.random.default_rng(0), [], []

    def select_randomly(tracker, action_mask, scores):
        action = rng.choice(np.flatnonzero(action_mask))
        expected.append((task[1].encode(tracker.state)[0], action_mask.copy(), action))
        return action, 1 / action_mask.sum()

    monkeypatch.setattr(agent, "selector", select_randomly)
    question = Move(DialogueAct("request", (Item("dogs"),)))
    for seed in range(30):
        conversation = agent.start(seed)
        for index, line in enumerate(rng.choice(LINES, 10).tolist()):
            if conversation.say(line, question if index == 3 else None).ended:
                break
            if index % 4 == 0:
                conversation = agent.restore(json.loads(json.dumps(conversation.save())))
        line = conversation.to_logged_dialogue().format_line()
        dialogues.append(LoggedDialogue.parse_line(line, "the line"))

    actual = replay_dialogues(dialogues, *task).transitions

    np.testing.assert_equal([*zip(*actual[:3], strict=True)], expected)
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    probabilities = [turn.probability for turn in turns if turn.action]
    assert probabilities == pytest.approx(1 / actual.legal.sum(axis=1))
    assert all(any(getattr(t, key) for t in turns) for key in ("context", "removed_slots"))
    assert {turn.grounding and turn.grounding.is_generated for turn in turns} == {None, True, False}


@pytest.mark.parametrize(
    ("success", "rewards", "discounts"),
    [(True, [-2, 19], [1, 0]), (False, [-2, -1], [1, 0]), (None, [-2, -1], [1, 1])],
)
def test_rating_sets_the_outcome_and_a_bypassed_turn_adds_its_reward(
    agent, task, success, rewards, discounts
):
    dialogue = run_conversation(agent, FULL_QUERY, "help", "bye").to_logged_dialogue(success)

    rollout = replay_dialogues([dialogue], *task)

    assert (dialogue.success, dialogue.termination) == (success, "user_bye")
    assert rollout.transitions.reward.tolist() == rewards
    assert rollout.transitions.discount.tolist() == discounts
    assert rollout.metrics["turns"].tolist() == [3]


def test_record_is_absent_unless_it_has_the_start_of_the_dialogue(agent):
    saved = run_conversation(agent, "north").save()
    assert len(dlx_chat.read_logged_dialogue(saved).turns) == 1
    assert agent.start().to_logged_dialogue() is None

    del saved["log"]
    conversation = agent.restore(saved)
    conversation.say("bye")
    assert conversation.to_logged_dialogue() is None
    conversation.say("north")
    assert len(conversation.to_logged_dialogue().turns) == 1


def test_chat_appends_each_dialogue_once_to_a_log_that_trains(run_directory, task, tmp_path):
    log = tmp_path / "log.jsonl"
    dlx.evaluate(run_directory, log=log)
    log.write_bytes(log.read_bytes().rstrip())

    result = run_chat(run_directory, log, "north", "bye", "south", "start over", "help")

    assert result.exit_code == 0
    simulated, *logged = DialogueLog(log)
    assert [(each.termination, len(each.turns)) for each in logged] == [
        ("user_bye", 2),
        ("restart", 1),
        ("abandoned", 1),
    ]
    rollout = LogSource(DialogueLog(log), *task).collect_rollout(4, dlx.Progress(total_dialogues=4))
    assert rollout.transitions.size == len(simulated.turns) + 3
    assert rollout.metrics["reward"].tolist()[1:] == [-2, -1, -1]


@pytest.mark.parametrize("name", ["table.csv", "missing/log.jsonl", "."])
def test_chat_leaves_a_file_that_is_not_a_log_unchanged(run_directory, tmp_path, name):
    (tmp_path / "table.csv").write_text("name\n")

    result = run_chat(run_directory, tmp_path / name, "north")

    assert (result.exit_code, "cannot append to" in result.stderr) == (2, True)
    assert (tmp_path / "table.csv").read_text() == "name\n"


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("mask", "1" * 30, "the mask is 1111"),
        ("system", ["reqmore"], r"the system act is reqmore\(\)"),
        ("removed", ["moat"], 'the domain has no slot "moat"'),
        ("grounding", {"row": 999, "rows": [], "generated": True}, "there is no row 999"),
        ("grounding", {"row": 0, "rows": ["a"], "generated": True}, '"rows" must be a list of'),
        ("user", [[["inform", [{}, "north"]], 1]], ""),
    ],
)
def test_invalid_turn_is_reported_with_its_location(agent, task, key, value, message):
    document = json.loads(run_conversation(agent, "north").to_logged_dialogue().format_line())
    document["turns"][0][key] = value

    with pytest.raises(dlx.InputError, match=f"the line, turn 1: {message}"):
        replay_dialogues([LoggedDialogue.from_json(document, "the line")], *task)


def test_selector_cannot_execute_a_masked_action(agent, monkeypatch):
    monkeypatch.setattr(agent, "selector", lambda tracker, mask, scores: (mask.argmin(), 1.0))

    with pytest.raises(dlx.RunError, match=r"agent\.selector returned the action"):
        run_conversation(agent, "north")
