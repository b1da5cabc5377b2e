"""Chat with an NLU, an NLG or a simulator from another plugin."""

import json
from typing import ClassVar

import attrs
import numpy as np
import pytest
from chat.campsites import collect_reply_texts
from chat.constant_policy import ConstantPolicyPlugin

import dlx
import dlx_chat
from dlx_dialogue import Constraint, DialogueAct, Domain, Item, Move, Reading
from support import load_corridor_spec

TEA_DOMAIN = Domain(
    entity="tea",
    columns={
        "name": ["Sencha", "Assam"],
        "colour": ["green", "black"],
        "origin": ["Japan", "India"],
    },
    values={"name": ["Sencha", "Assam"], "colour": ["green", "black"]},
    search=["colour"],
    source="a test",
)
TEA_ACTIONS = (
    dlx.Action("request_colour", "request", "colour"),
    dlx.Action("inform", "inform"),
    dlx.Action("inform_byname", "inform_byname"),
    dlx.Action("bye", "bye"),
)


@attrs.frozen
class EchoNluOptions:
    """Parses any text as the value of `slot`, with confidence 0.5."""

    slot: str = "region"

    def build(self, domain):
        return lambda text, _: [Reading(DialogueAct("inform", (Item(self.slot, text),)), 0.5)]


@attrs.frozen
class RawNlgOptions:
    """Renders a move as the string form of its act."""

    def build(self, domain):
        return lambda move: f"{move.act}\n"


@attrs.define
class TeaTracker:
    """A `DialogueStateTracker` that stores the latest colour, with its confidence."""

    seed: int
    belief: dict = attrs.Factory(dict)
    last_move: Move = attrs.Factory(lambda: Move(DialogueAct("hello")))
    is_ending: bool = False

    @property
    def state(self):
        return np.array([bool(self.belief)])

    @property
    def action_mask(self):
        return np.array(
            [not self.is_ending, *[bool(self.belief) and not self.is_ending] * 2, self.is_ending]
        )

    def update_state(self, hypotheses):
        act, confidence = hypotheses[0]
        self.is_ending = act.type == "bye"
        if act.type == "inform":
            self.belief = {item.value: confidence for item in act.items}
        return self.action_mask

    def generate_system_act(self, action, row=None):
        kind, slot = TEA_ACTIONS[action].kind, TEA_ACTIONS[action].slot
        self.last_move = Move(DialogueAct(kind, (Item(slot),) if slot else ()), row)
        return self.last_move.act

    def set_context(self, move, offered_rows=()):
        self.last_move = move

    def get_constraints(self):
        return [Constraint("colour", "=", (colour,)) for colour in self.belief]

    def get_beliefs(self):
        return {"colour": self.belief} if self.belief else {}

    def save(self):
        return {"seed": self.seed, "belief": self.belief}

    def restore(self, saved):
        self.seed, self.belief = saved["seed"], saved["belief"]


class OneTurnDialogues:
    """Simulated dialogues that end after one action, so that `dlx.run` can create a run."""

    def restart(self, batch_indices, seeds):
        pass

    def state(self, batch_indices):
        return np.zeros(len(batch_indices), dtype=bool)

    def legal(self, batch_indices):
        return np.ones((len(batch_indices), len(TEA_ACTIONS)), dtype=bool)

    def step(self, batch_indices, actions):
        terminated = np.ones(len(batch_indices), dtype=bool)
        return dlx.Step(np.zeros(len(batch_indices)), terminated, ~terminated)

    def measures(self, batch_indices):
        return dict.fromkeys(("reward", "success"), np.zeros(len(batch_indices)))


@attrs.frozen
class TeaSimulator:
    """A `DeployableSimulator` that shares no code with the agenda simulator."""

    actions: ClassVar = TEA_ACTIONS
    scripted_actions: ClassVar = ()
    provenance: ClassVar = {"data": "two teas", "rules": "1"}
    domain: ClassVar = TEA_DOMAIN
    typical_confidence: ClassVar = 0.8

    def build(self, context):
        return self

    def start(self, seeds):
        return OneTurnDialogues()

    def create_tracker(self, seed=0):
        return TeaTracker(seed)


class CustomComponentsPlugin:
    @dlx.hookimpl
    def dlx_simulators(self):
        return {"tea": TeaSimulator}

    @dlx.hookimpl
    def dlx_components(self):
        return {"understanding": {"echo": EchoNluOptions}, "wording": {"raw": RawNlgOptions}}


def test_plugin_replaces_the_nlu_and_the_nlg(run_directory):
    overrides = {"understanding": {"use": "echo", "slot": "setting"}, "wording.use": "raw"}
    agent = dlx_chat.load(run_directory, overrides, plugins=[CustomComponentsPlugin()])
    conversation = agent.start()

    assert conversation.greeting == "hello()"
    assert conversation.say("lake").text == "confirm(setting=lake)"
    assert conversation.beliefs()["setting"]["lake"] == pytest.approx(0.5 * 0.871 / 1.127)


def test_chat_runs_on_any_deployable_simulator(tmp_path):
    plugins = [CustomComponentsPlugin(), ConstantPolicyPlugin()]
    table = {
        "simulator": {"use": "tea"},
        "policy": {"use": "constant", "kind": "inform"},
        "selector": {"use": "greedy"},
        "run": {"iterations": 1, "train_dialogues": 1, "test_dialogues": 1},
    }
    dlx.run(dlx.load_spec(table, plugins=plugins), out=tmp_path)
    agent = dlx_chat.load(tmp_path, plugins=plugins)
    conversation = agent.start()

    assert collect_reply_texts(conversation, ["hello", "black, please"]) == [
        "Which colour would you like: green, black, or any?",
        "How about Assam? Its colour is black.",
    ]
    restored = agent.restore(json.loads(json.dumps(conversation.save())))
    assert restored.beliefs() == {"colour": {"black": 0.8}}
    assert collect_reply_texts(restored, ["what is its origin?", "bye"]) == [
        "The origin of Assam is India.",
        "Goodbye!",
    ]


def test_simulator_without_a_tracker_is_rejected(tmp_path):
    spec = load_corridor_spec()
    dlx.run(spec, out=tmp_path)

    with pytest.raises(dlx.InputError, match="no dialogue state tracker for a real user"):
        dlx_chat.load(tmp_path, plugins=spec.plugins)
