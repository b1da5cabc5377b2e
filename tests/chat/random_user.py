"""A user who makes random requests by acts, and asserts that every reply is grounded."""

import collections
import json
import random
import re

from chat import oracle
from chat.campsites import make_run

import dlx_chat
from dlx_chat import Constraint, DialogueAct, Item, Reference, Reserved, SortKey, Unapplied

MAX_TURNS = 12
NOISY_SHARE = 0.15  # of the conversations, whose constraints are uncertain n-best lists
RESTORE_RATE = 0.01  # of the turns, before which the conversation is saved and restored


class RandomUser:
    """Keeps its own record of the constraints and of the presented entities."""

    def __init__(self, agent, table, seed):
        self.agent, self.table, self.rng = agent, table, random.Random(seed)
        self.conversation, self.is_noisy = agent.start(seed), self.rng.random() < NOISY_SHARE
        self.constraints, self.bounds = [], []  # A bound, from "cheaper", may lapse.
        self.focus, self.listed, self.presented = (), [], set()
        self.previous_row, self.pending_slots, self.replies = None, set(), []

    def run_conversation(self):
        """Make random requests, and return the replies."""
        requests = [
            *[self.state_constraints] * 5,
            *(self.remove_constraint, self.request_alternative, self.request_list),
            *(self.request_best, self.request_relative, self.ask_about_entity),
            *(self.ask_about_entity, self.ask_unknown_entity, self.compare_entities),
            self.make_small_talk,
        ]
        for _ in range(self.rng.randint(1, MAX_TURNS)):
            if self.rng.random() < RESTORE_RATE:
                saved = json.loads(json.dumps(self.conversation.save()))
                self.conversation = self.agent.restore(saved)
            move = self.replies[-1].move if self.replies else None
            if move and (move.asked or move.relaxations) and self.rng.random() < 0.5:
                self.answer_question(move)
            else:
                self.rng.choice(requests)()
        return self.replies

    def state_constraints(self):
        slots = self.rng.sample(list(self.table.types), self.rng.choice([1, 1, 2]))
        stated, removed = [], []
        for slot in slots:
            new = [oracle.sample_constraint(self.rng, self.table, slot)]
            if new[0].operator == ">":
                new.append(
                    Constraint(
                        slot, "<", oracle.sample_constraint(self.rng, self.table, slot).values[:1]
                    )
                )
            operators = {each.operator for each in (*self.constraints, *new) if each.slot == slot}
            is_replacement = operators == {"="} and self.table.types[slot] != "set"
            if operators != {"!="}:  # Exclusions accumulate.
                removed += [slot] * (not is_replacement and self._is_constrained(slot))
                self._drop_constraints(slot)
            stated += new
        self.constraints += stated
        requested = [Item(self._sample_slot())] * (self.rng.random() < 0.15)
        unapplied = (Unapplied("with a moat"),) * (self.rng.random() < 0.1)
        items = (*map(Item.from_constraint, stated), *requested)
        reply = self._send(
            DialogueAct("inform", items, removed=tuple(removed), unapplied=unapplied)
        )
        assert not unapplied or "with a moat" in reply.text
        for constraint in stated if reply.offered_rows else ():
            is_named = any(part.slot == constraint.slot for part in reply.move.unapplied)
            assert is_named or oracle.satisfies_constraint(self.table, reply.move.row, constraint)
        assert not requested or reply.move.asked is None

    def answer_question(self, move):
        if move.relaxations:
            dropped = move.relaxations[0].constraints
            self.constraints = [each for each in self.constraints if each not in dropped]
            self._send(DialogueAct("affirm"))
        elif move.act.type == "confirm":
            self._send(DialogueAct("affirm"))
        else:
            self._drop_constraints(move.asked)
            self._send(DialogueAct("inform", (Item(move.asked, Reserved.DONTCARE),)))

    def remove_constraint(self):
        slot = self._sample_slot()
        self._drop_constraints(slot)
        self._send(DialogueAct("inform", removed=(slot,)))

    def request_alternative(self):
        presented = set(self.presented)
        reply = self._send(DialogueAct("reqalts"))
        assert presented.isdisjoint(reply.offered_rows)
        assert not presented or reply.move.act.type in ("offer", "no_more", "no_match")

    def request_list(self):
        count = self.rng.randint(2, 5)
        reply = self._send(DialogueAct("inform", count=count))
        assert self.bounds or len(reply.offered_rows) == min(count, len(self._find_matches()))

    def request_best(self):
        if not (key := self._sample_sort_key()):
            return
        self.bounds = []
        reply = self._send(DialogueAct("inform", sort=(key,)))
        cells = [self.table.rows[row][key.slot] for row in self._find_matches()]
        if known := [cell for cell in cells if cell is not None]:
            (row,) = reply.offered_rows
            assert self.table.rows[row][key.slot] == (max if key.descending else min)(known)

    def request_relative(self):
        key = self._sample_sort_key()
        if not key or len(self.focus) != 1 or self.is_noisy or self._is_constrained(key.slot, "="):
            return
        cell, act = self.table.rows[self.focus[0]][key.slot], DialogueAct("inform", relative=(key,))
        if cell is None:
            assert self._send(act).move.unapplied
            return
        bound = Constraint(key.slot, ">" if key.descending else "<", (oracle.format_cell(cell),))
        self.bounds.append(bound)
        reply = self._send(act)
        matches = oracle.find_matches(self.table, [*self.constraints, bound])
        assert reply.offered_rows[0] in matches if matches else reply.move.act.type == "no_match"

    def ask_about_entity(self):
        """Ask for a cell, or a yes/no question, about a named, referenced or current entity."""
        rng, slot = self.rng, self._sample_slot()
        claim = oracle.sample_constraint(rng, self.table, slot) if rng.random() < 0.5 else None
        item = Item.from_constraint(claim) if claim else Item(slot)
        row, index = rng.randrange(len(self.table.rows)), rng.randrange(4)
        subjects = [
            ((row,), (Item("name", self.table.rows[row]["name"]),), ()),
            (tuple(self.listed[index : index + 1]), (), (Reference("ordinal", index),)),
            *[(self.focus, (), ())] * bool(self.focus),
            *[((self.previous_row,), (), (Reference("previous"),))]
            * (self.previous_row is not None),
        ]
        rows, names, references = rng.choice(subjects)
        act = DialogueAct("confirm" if claim else "request", (item, *names), references=references)
        move = self._send(act, is_answerable=bool(rows)).move
        if references == (Reference("previous"),):
            self.previous_row = None
        if not rows:
            assert move.note == "no_referent"
            return
        assert (move.act.type, move.presented_rows) == ("answer", rows)
        assert slot in [item.slot for item in move.act.items]
        if claim:
            verdicts = {
                None
                if self.table.rows[row][slot] is None
                else oracle.satisfies_constraint(self.table, row, claim)
                for row in rows
            }
            assert move.note == {(True,): "yes", (False,): "no"}.get(tuple(verdicts))

    def ask_unknown_entity(self):
        act = DialogueAct("request", (Item(self._sample_slot()), Item("name", "Nowhere")))
        reply = self._send(act, is_answerable=False)
        assert reply.move.act == DialogueAct("no_match", (Item("name", "Nowhere"),))

    def compare_entities(self):
        if len(self.listed) >= 2:
            references, rows = (
                (Reference("ordinal", 0), Reference("last")),
                (self.listed[0], self.listed[-1]),
            )
            assert (
                self._send(DialogueAct("inform", references=references, compare=True)).move.rows
                == rows
            )

    def make_small_talk(self):
        self._send(DialogueAct(self.rng.choice(["null", "null", "help", "hello", "thankyou"])))

    def _send(self, act, *, is_answerable=True):
        """Send `act`, assert what holds for every reply, and record the reply."""
        hypotheses = [(act, 1.0)]
        if self.is_noisy and act.type == "inform" and any(item.value for item in act.items):
            other = Item.from_constraint(
                oracle.sample_constraint(self.rng, self.table, self._sample_slot())
            )
            confidence = self.rng.uniform(0.35, 0.7)
            hypotheses = [(act, confidence), (DialogueAct("inform", (other,)), 0.3)]
        reply = self.conversation.hear(hypotheses)
        self.replies.append(reply)
        if self.is_noisy:
            self.constraints = [
                c for c in self.conversation.get_constraints() if c.operator != "any"
            ]
        if is_answerable:
            self.pending_slots |= {item.slot for item in act.items if item.value is None}
            self._assert_grounded(reply)
        questions = [each.move.act for each in self.replies[-3:] if each.move.asked]
        assert len(questions) < 3 or len(set(questions)) > 1
        assert reply.action == next(iter(reply.scores), None)
        assert not reply.ended
        if reply.move.act.type in ("offer", "answer"):
            self._record_presentation(reply.move)
        return reply

    def _assert_grounded(self, reply):
        move, table, matches = reply.move, self.table, self._find_matches()
        slots = {item.slot for item in move.act.items}
        if move.act.type in ("offer", "answer"):
            assert self.pending_slots <= slots
            self.pending_slots = set()
            for row in move.presented_rows:
                self._assert_cells_in_text(row, slots, reply.text)
        if move.act.type == "offer":
            assert reply.offered_rows[0] == move.row
            assert set(reply.offered_rows) <= set(matches)
            assert {constraint.slot for constraint in self.constraints} <= slots
        if move.act.type == "no_match":
            stated = [item.to_constraint() for item in move.act.items]
            assert not oracle.find_matches(table, [*self.constraints, *self.bounds[-1:]])
            assert not oracle.find_matches(table, stated)
            dropped, row_count = move.relaxations[0]
            kept = [constraint for constraint in stated if constraint not in dropped]
            assert len(oracle.find_matches(table, kept)) == row_count > 0
            assert move.sort or dropped[0].slot in reply.text.partition("Shall I")[2]
        if move.act.type == "no_more":
            assert matches
            assert set(oracle.find_matches(table, self.constraints + self.bounds)) <= self.presented

    def _assert_cells_in_text(self, row, slots, text):
        for slot in slots:
            cell = self.table.rows[row][slot]
            if cell is None:
                assert re.search(f"no {slot} on record|no information on [^.]*{slot}", text)
            elif self.table.types.get(slot) == "boolean":
                assert (f"no {slot}" if cell == "no" else slot) in text
            else:
                assert all(part in text for part in oracle.format_cell(cell).split(", "))

    def _record_presentation(self, move):
        rows = move.presented_rows
        if rows != self.focus:
            self.previous_row = self.focus[0] if len(self.focus) == 1 else None
            is_list = len(rows) > 1 and move.act.type == "offer"
            self.listed = list(rows if is_list else dict.fromkeys([*self.listed, *rows]))
        self.focus = rows
        self.presented |= set(rows)

    def _find_matches(self):
        return oracle.find_matches(self.table, self.constraints)

    def _sample_slot(self):
        return self.rng.choice(list(self.table.types))

    def _sample_sort_key(self):
        slots = [slot for slot, name in self.table.types.items() if name in oracle.ORDERED_TYPES]
        return SortKey(self.rng.choice(slots), self.rng.random() < 0.5) if slots else None

    def _is_constrained(self, slot, relation=None):
        return any(c.slot == slot and relation in (None, c.operator) for c in self.constraints)

    def _drop_constraints(self, slot):
        self.constraints = [each for each in self.constraints if each.slot != slot]


def check_random_table(directory, seed, policy, environment, conversation_count):
    """Converse about the random table of `seed`, and return the number of replies by act type."""
    rng = random.Random(seed)
    table = oracle.generate_table(rng)
    domain_directory = oracle.write_table(directory / f"domain{seed}", table, rng)
    overrides = {"policy.use": policy, "simulator.environment": environment}
    agent = dlx_chat.load(make_run(directory / f"run{seed}", domain_directory, overrides))
    counts = collections.Counter()
    for index in range(conversation_count):
        user = RandomUser(agent, table, seed * conversation_count + index)
        try:
            counts.update(reply.move.act.type for reply in user.run_conversation())
        except AssertionError as error:
            error.add_note(f"table {seed}, conversation {index}, constraints {user.constraints}")
            for reply in user.replies:
                error.add_note(
                    f"> {reply.heard[0].act} {reply.heard[0].confidence:.2f}\n{reply.text}"
                )
            raise
    return counts
