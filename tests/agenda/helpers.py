"""Helpers that the simulator's tests share."""

import csv
import functools
import re

import numpy as np

import dlx
from dlx.rng import Stream, generate_dialogue_seeds
from dlx.training.trainer import Trainer
from dlx_agenda.plugin import Agenda
from dlx_dialogue import Constraint, DialogueAct, Item, Reserved
from support import HANDCRAFTED


@functools.cache
def build_simulator(domain="cr", environment=1, **options):
    return Agenda(domain=domain, environment=environment, **options).build(dlx.Context())


def start_dialogues(count, *task, **options):
    """Return `count` dialogues after the user's first turn, and their batch indices."""
    seeds = generate_dialogue_seeds(0, Stream.EVALUATION, 0, count)
    return build_simulator(*task, **options).start(seeds), np.arange(count)


def evaluate_policy(dialogue_count, policy="handcrafted", **options):
    """Return the metrics of `policy` on a simulator with `options`."""
    overrides = {f"simulator.{key}": value for key, value in options.items()}
    spec = dlx.load_spec(HANDCRAFTED, overrides | {"policy.use": policy})
    return Trainer(spec).evaluate(dialogue_count)


def parse_act(text):
    """Return the act whose string form is `text`."""
    act_type, items = re.fullmatch(r"(\w+)\((.*)\)", text).groups()
    reserved = {term.value: term for term in Reserved} | {"": None}
    pairs = (item.partition("=")[::2] for item in items.split(", ") if item)
    return DialogueAct(act_type, tuple(Item(*(reserved.get(t, t) for t in pair)) for pair in pairs))


def assert_frequency(events, expected):
    """Assert that the mean of the Boolean `events` is within four standard errors of `expected`."""
    assert abs(np.mean(events) - expected) <= 4 * (expected * (1 - expected) / len(events)) ** 0.5


SHOP_ROWS = [
    ["name", "brand", "tags", "stars", "price", "phone"],
    ["Alpha", "Acme", "wool, red", "5", "10", "555 0101"],
    ["Bravo", "Acme", "wool", "5", "22", "555 0102"],
    ["Delta", "Zeta", "red", "3", "45", "555 0103"],
    ["Echo", "Zeta", "wool", "4", "60", "555 0104"],
    ["Golf", "Omni", "red, silk", "", "25", "555 0105"],
]


def write_shop(directory, rows=SHOP_ROWS):
    """Write a domain with a category, a set and a binned number to search by, and two details."""
    directory.mkdir()
    with (directory / "table.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    (directory / "domain.toml").write_text(
        'format = 1\nname = "name"\nsearch = ["brand", "price", "tags"]\n'
        'details = ["phone", "stars"]\n[ranges]\nprice = [20, 40]\n'
    )
    return directory


def build_act(act_type, *terms, **options):
    """Return an act of `terms`: items, or `(slot, operator, *values)` for a constraint."""
    items = (
        term if isinstance(term, Item) else Item.from_constraint(Constraint(*term[:2], term[2:]))
        for term in terms
    )
    return DialogueAct(act_type, tuple(items), **options)


class TrackerHarness:
    """The deployed tracker of `simulator`, with actions and entities by name."""

    def __init__(self, simulator):
        self.tracker, self.names = simulator.create_tracker(), simulator.domain.columns["name"]
        self.actions = [action.name for action in simulator.actions]

    def track_act(self, act, confidence=1.0):
        """Track `act` or its string form, and return the names of the legal actions."""
        act = parse_act(act) if isinstance(act, str) else act
        hypotheses = [(act, confidence), (DialogueAct("null"), 1 - confidence)]
        return set(np.array(self.actions)[self.tracker.update_state(hypotheses)].tolist())

    def inform(self, *terms):
        return self.track_act(build_act("inform", *terms))

    def execute(self, action, row=None):
        self.tracker.generate_system_act(self.actions.index(action), row)
        return self.tracker.last_move

    def list_matches(self):
        """Return the names that are offered as alternatives, until there are no more."""
        names = []
        while (move := self.execute("inform_alternatives")).act.type == "offer":
            names.append(self.names[move.row])
            self.track_act("reqalts()")
        return sorted(names)

    @property
    def constraints(self):
        return [str(constraint) for constraint in self.tracker.get_constraints()]
