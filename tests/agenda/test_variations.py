"""Options and plugins that vary the benchmark, and the label that they give a result."""

import csv
import itertools

import attrs
import numpy as np
import pytest
from agenda.helpers import assert_frequency, build_simulator, parse_act, start_dialogues

import dlx
import dlx.testing
import dlx_chat
from dlx_agenda.plugin import Agenda
from dlx_dialogue import DialogueAct, DialogueLog, Item, Reading, Reserved
from dlx_offline.source import replay_dialogues
from support import HANDCRAFTED, invoke_cli


class IdentityChannel:
    def __init__(self, domain, rng):
        pass

    def sample_hypotheses(self, act):
        return [Reading(act)]


class LatestValueTracker:
    """Believes the latest value of each search slot in a top `inform`, with probability 0.9."""

    def __init__(self, domain, rng):
        self.domain, self.beliefs = domain, {}

    def update_beliefs(self, move, hypotheses):
        act = hypotheses[0].act
        for slot, value, _ in act.items if act.type == "inform" else ():
            if slot in self.domain.search and value is not None:
                self.beliefs[slot] = {value: 0.9}
        return self.beliefs


@attrs.frozen
class Channel:
    def build(self, context):
        return IdentityChannel


@attrs.frozen
class Tracker:
    def build(self, context):
        return LatestValueTracker


@attrs.frozen(eq=False)
class FixedOutput:
    """A user, a channel and a tracker that always return `output`, and record their moves."""

    output: object
    moves: list = attrs.Factory(list)

    def build(self, context):
        return lambda domain, rng: self

    def generate_act(self, move):
        self.moves.append(move)
        return self.output

    def is_goal_satisfied(self):
        return True

    def sample_hypotheses(self, act):
        return self.output

    def update_beliefs(self, move, hypotheses):
        return self.output


class PartsPlugin:
    @dlx.hookimpl
    def dlx_components(self):
        return {"channel": {"identity": Channel}, "goal_tracker": {"latest": Tracker}}


PLUGINS = [PartsPlugin()]


def run_spec(directory, **options):
    overrides = {f"simulator.{key}": value for key, value in options.items()}
    overrides |= {"policy.use": "handcrafted-summary", "run.test_dialogues": 30}
    return dlx.run(dlx.load_spec(HANDCRAFTED, overrides, plugins=PLUGINS), out=directory)


def execute_actions(dialogues, *names):
    indices = {action.name: index for index, action in enumerate(build_simulator().actions)}
    return [dialogues.step(np.arange(1), np.array([indices[name]])) for name in names]


@pytest.mark.parametrize(("environment", "error_rate"), [(1, 0.4), (6, 0.05), (6, 0), (3, 1)])
def test_error_rate_is_the_share_of_wrong_top_hypotheses(environment, error_rate):
    dialogues, indices = start_dialogues(600, "cr", environment, error_rate=error_rate)

    is_misheard = ["misheard" in dialogues.narrate(index)[-1] for index in indices]

    assert_frequency(is_misheard, error_rate)


def test_turn_limit_and_rewards_apply_to_steps_and_metrics():
    user = FixedOutput(DialogueAct("hello"))
    dialogues, indices = start_dialogues(
        1, user=user, max_turns=2, turn_reward=-3, success_reward=7
    )

    steps = execute_actions(dialogues, "reqmore", "reqmore")

    assert [(step.reward[0], step.ended[0]) for step in steps] == [(-3, False), (4, True)]
    metrics = dialogues.measures(indices)
    assert (metrics["reward"], metrics["ended_max_turns"]) == (1, 1)


def test_user_gets_each_move_and_its_bye_ends_the_next_turn():
    user = FixedOutput(parse_act("inform(type=restaurant)"))
    dialogues, _ = start_dialogues(1, user=user)
    slot = build_simulator().domain.search[0]

    execute_actions(dialogues, f"request_{slot}", "inform", "repeat", "inform_byname", "bye")

    types = [move.act.type for move in user.moves]
    assert types == ["hello", "request", "offer", "offer", "answer"]
    assert user.moves[1].asked == slot
    name = build_simulator().domain.columns["name"][user.moves[2].row]
    assert user.moves[2].act.items[0] == Item("name", name)
    assert dialogues.narrate(0)[-1] == "end     success, reward 15 (system bye)"

    dialogues, indices = start_dialogues(1, user=FixedOutput(DialogueAct("bye")))
    assert execute_actions(dialogues, "reqmore")[0].ended
    assert dialogues.measures(indices)["ended_user_bye"] == 1


def test_identity_channel_reproduces_the_clean_environment(tmp_path):
    actual = run_spec(tmp_path / "plugin", environment=3, channel="identity")

    assert actual.test == run_spec(tmp_path / "clean", environment=1).test
    assert actual.provenance["non_standard"] == "channel=Channel"


def test_goal_tracker_sets_the_beliefs_that_masks_and_acts_use():
    domain = build_simulator().domain
    slot, values = domain.search[0], domain.values[domain.search[0]]
    tracker = FixedOutput({slot: {values[1]: 0.3, Reserved.DONTCARE: 0.1, values[2]: 0.6}})
    dialogues, indices = start_dialogues(1, goal_tracker=tracker)

    execute_actions(dialogues, f"select_{slot}")

    assert dialogues.narrate(0)[0] == f"system  select({slot}={values[2]}, {slot}={values[1]})"
    legal_actions = itertools.compress(build_simulator().actions, dialogues.legal(indices)[0])
    assert [action.slot for action in legal_actions if action.kind == "confirm"] == [slot]


def test_parts_keep_the_simulator_contract():
    dlx.testing.check_simulator(Agenda(channel=Channel(), goal_tracker=Tracker(), max_turns=6))


def test_log_replays_only_through_its_goal_tracker_which_chat_rejects(tmp_path):
    run = run_spec(tmp_path / "run", goal_tracker="latest").directory
    dlx.evaluate(run, log=tmp_path / "log", plugins=PLUGINS)
    log, policy = [*DialogueLog(tmp_path / "log")], dlx.load_policy(run, plugins=PLUGINS)

    rollout = replay_dialogues(log, policy.simulator, policy.encoder)

    assert rollout.transitions.size == sum(len(dialogue.turns) for dialogue in log)
    builtin = dlx_chat.load(run, {"simulator.goal_tracker": False}, plugins=PLUGINS)
    with pytest.raises(dlx.InputError, match="but this task gives"):
        replay_dialogues(log, builtin.simulator, policy.encoder)
    with pytest.raises(dlx.InputError, match=r"--set simulator\.goal_tracker=false"):
        dlx_chat.load(run, plugins=PLUGINS)


@pytest.mark.parametrize(
    ("part", "output", "message"),
    [
        ("user", "hello", "the user act hello cannot occur"),
        ("user", parse_act("inform(moat=deep)"), r"inform\(moat=deep\) cannot occur"),
        ("user", parse_act("inform(type=x, =dontcare)"), "without a slot beside others"),
        ("channel", [], "the n-best list is empty"),
        ("channel", [Reading(DialogueAct("null"), float("nan"))], r"confidences \[nan\]"),
        ("channel", None, "returned None"),
        ("goal_tracker", {"moat": {}}, '"moat" is not an informable slot'),
        ("goal_tracker", {"name": {"Nobody": 1}}, "has no value 'Nobody'"),
        ("goal_tracker", {"name": {Reserved.DONTCARE: 1.5}}, "sum to 1 at most"),
    ],
)
def test_invalid_output_names_the_part(part, output, message):
    with pytest.raises(dlx.RunError, match=rf"simulator\.{part} .*") as error:
        start_dialogues(1, **{part: FixedOutput(output)})

    assert error.match(message)


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ({"channel": "identity", "error_rate": 0.1}, "error_rate"),
        ({"goal_tracker": "latest", "constraints": "exact"}, "goal_tracker"),
        ({"error_rate": 15}, "error_rate"),
        ({"max_turns": 0}, "max_turns"),
    ],
)
def test_invalid_option_is_reported_by_key(tmp_path, options, key):
    with pytest.raises(dlx.SpecError) as error:
        run_spec(tmp_path, **options)

    assert [problem.key for problem in error.value.problems] == [f"simulator.{key}"]


def test_only_a_departure_is_labelled_in_identities_results_and_reports(tmp_path):
    runs = [
        run_spec(tmp_path / "default", environment=3),
        run_spec(tmp_path / "explicit", environment=3, error_rate=0.15, max_turns=25),
        run_spec(tmp_path / "varied", environment=3, error_rate=0.4, max_turns=3),
    ]

    default, explicit, varied = (
        dlx.storage.RunDirectory(run.directory).read_identity().task for run in runs
    )
    label = "error_rate=0.4, max_turns=3"
    assert default == explicit != varied
    assert (explicit.non_standard, varied.non_standard) == ("", label)
    assert runs[2].test["turns"] <= 3
    assert f"non-standard task: {label}" in invoke_cli("eval", runs[2].directory).stdout
    assert "non-standard" not in invoke_cli("eval", runs[0].directory).stdout
    overridden = dlx.evaluate(runs[0].directory, {"simulator.success_reward": 5})
    assert overridden.provenance["non_standard"] == "success_reward=5.0"

    report = invoke_cli("report", runs[0].directory, runs[2].directory, "--out", tmp_path / "out")
    assert "with non-standard tasks" in report.stdout
    with (tmp_path / "out/report/estimates.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["statistic"] == "task mean"]
    assert {(row["simulator.max_turns"], row["non_standard"]) for row in rows} == {
        ("25", ""),
        ("3", label),
    }
