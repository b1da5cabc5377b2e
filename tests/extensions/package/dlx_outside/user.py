"""A user whose goal is some cells of a random row."""

from dlx_dialogue import DialogueAct, Item, Reserved


class TerseUser:
    def __init__(self, domain, rng, constraint_count):
        row = rng.integers(domain.row_count)
        cells = {slot: domain.columns[slot][row] for slot in domain.search}
        listed = [(slot, cell) for slot, cell in cells.items() if cell in domain.values[slot]]
        self.domain, self.goal, self.is_satisfied = domain, dict(listed[:constraint_count]), False

    def generate_act(self, move):
        unmet_slots = [*self.goal]
        if move.act.type in ("offer", "answer"):
            columns = self.domain.columns
            unmet_slots = [slot for slot in self.goal if columns[slot][move.row] != self.goal[slot]]
        if not unmet_slots:
            self.is_satisfied = True
            return DialogueAct("bye")
        slot = move.asked or unmet_slots[0]
        return DialogueAct("inform", (Item(slot, self.goal.get(slot, Reserved.DONTCARE)),))

    def is_goal_satisfied(self):
        return self.is_satisfied
