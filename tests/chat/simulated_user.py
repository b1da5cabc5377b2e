"""Conversations with a user who has a goal, as acts or as sentences with typos."""

import random
from typing import NamedTuple

from dlx_dialogue import DialogueAct, Item, Move, Reserved, compute_row_mask, find_yes_no_indices

MAX_TURNS = 25
TYPO_RATE = 0.1  # of the values that are words of six letters or more
TEMPLATES = {
    "inform": ["{}", "{} please", "I'd like {}.", "I am looking for {}", "Have you got {}?"],
    "negate": ["No, {}", "no, I said {}", "That's wrong. I want {}."],
    "reqalts": ["How about {}?", "is there another one with {}", "Anything else with {}?"],
    "request": ["What is the {}?", "can I have the {}", "{} please", "Could you tell me the {}?"],
}
ITEMLESS_TEMPLATES = {
    "affirm": ["Yes", "yeah", "That's right.", "correct"],
    "bye": ["Bye", "Thank you, goodbye.", "that's all"],
}
DONTCARE_TEMPLATES = ["any {}", "whatever {}", "no preference for the {}"]
SLOTLESS_DONTCARE_PHRASES = ["I don't care", "It doesn't matter.", "any", "I really don't mind"]


class UtteranceGenerator:
    """Renders user acts as sentences. It shares no phrase list with the NLU."""

    def __init__(self, domain, seed):
        self.domain, self.rng = domain, random.Random(seed)

    def generate_text(self, act, asked_slot):
        """Render `act` as the response to a question about `asked_slot`, which may be None."""
        choose = self.rng.choice
        if act.type == "request":
            slots = " and the ".join(self._get_label(item.slot) for item in act.items)
            return choose(TEMPLATES["request"]).format(slots)
        if not act.items:
            return choose(ITEMLESS_TEMPLATES[act.type])
        if act == DialogueAct("inform", (Item(asked_slot, Reserved.DONTCARE),)) and choose([0, 1]):
            return choose(SLOTLESS_DONTCARE_PHRASES)
        phrases = [self._render_item(item, asked_slot) for item in act.items]
        return choose(TEMPLATES[act.type]).format(choose([" and ", ", "]).join(phrases))

    def _get_label(self, slot):
        return self.domain.labels.get(slot, slot)

    def _render_item(self, item, asked_slot):
        choose, label = self.rng.choice, self._get_label(item.slot)
        if item.value is Reserved.DONTCARE:
            return choose(DONTCARE_TEMPLATES).format(label)
        values = self.domain.values.get(item.slot, ())
        if (yes_index := find_yes_no_indices(values)[0]) is not None:
            is_yes = item.value == values[yes_index]
            templates = ["{}", "one with {}"] if is_yes else ["no {}", "one without {}"]
            return choose(templates).format(label)
        value = self._add_typo(item.value)
        # A number or the entity type is ambiguous without its slot, except in a direct answer.
        is_unambiguous = item.slot == asked_slot or not (
            item.value[0].isdigit() or value == self.domain.entity
        )
        return choose([f"{value} {label}", f"{label} {value}", *[value, value] * is_unambiguous])

    def _add_typo(self, word):
        """Delete, duplicate or transpose a letter of `word` with probability `TYPO_RATE`."""
        if len(word) < 6 or not word.isalpha() or self.rng.random() > TYPO_RATE:
            return word
        index = self.rng.randrange(len(word) - 1)
        deleted, duplicated = word[:index] + word[index + 1 :], word[: index + 1] + word[index:]
        transposed = word[:index] + word[index + 1] + word[index] + word[index + 2 :]
        return self.rng.choice([deleted, duplicated, transposed])


class DialogueResult(NamedTuple):
    success: bool
    turns: list  # of (user act, text or None, reply)


def sample_goal(domain, rng):
    """Return up to three search values of a random row, and up to two slots to request."""
    row = rng.randrange(domain.row_count)
    slots = [slot for slot in domain.search if domain.columns[slot][row] in domain.values[slot]]
    goal = {slot: domain.columns[slot][row] for slot in rng.sample(slots, min(3, len(slots)))}
    details = [slot for slot in domain.columns if slot not in (domain.name, *goal)]
    return goal, rng.sample(details, min(rng.randint(1, 2), len(details)))


def select_user_act(move, goal, requested_slots, domain):
    """Return the response to `move` of a user who wants `goal`, and then `requested_slots`."""
    if move.asked:
        item = Item(move.asked, goal.get(move.asked, Reserved.DONTCARE))
        if move.act.type != "confirm":
            return DialogueAct("inform", (item,))
        expected, actual = (find_rows(domain, items) for items in ([item], move.act.items))
        return DialogueAct("affirm") if expected == actual else DialogueAct("negate", (item,))
    items = [Item(*pair) for pair in goal.items()]
    if move.act.type not in ("offer", "answer"):
        return DialogueAct("inform", tuple(items[:1] if move.act.type == "hello" else items))
    if unmet := tuple(item for item in items if move.row not in find_rows(domain, [item])):
        return DialogueAct("reqalts", unmet)
    answered = [item.slot for item in move.act.items]
    if set(requested_slots) <= set(answered):
        return DialogueAct("bye")
    return DialogueAct("request", tuple(map(Item, requested_slots)))


def find_rows(domain, items):
    return set(compute_row_mask(domain, [item.to_constraint() for item in items]).nonzero()[0])


def simulate_dialogue(agent, seed, *, use_text):
    """Run a dialogue with a user who succeeds if a match's requested slots are answered in time.

    The user receives the system's acts. The agent receives sentences if `use_text`, or else acts.
    """
    generator, conversation = UtteranceGenerator(agent.domain, seed), agent.start(seed)
    goal, requested_slots = sample_goal(agent.domain, generator.rng)
    move, turns = Move(DialogueAct("hello")), []
    for _ in range(MAX_TURNS):
        act = select_user_act(move, goal, requested_slots, agent.domain)
        text = generator.generate_text(act, move.asked) if use_text else None
        reply = conversation.say(text) if use_text else conversation.hear(act)
        turns.append((act, text, reply))
        if act.type == "bye" or reply.ended:
            return DialogueResult(act.type == "bye" and reply.ended, turns)
        move = reply.move
    return DialogueResult(False, turns)
