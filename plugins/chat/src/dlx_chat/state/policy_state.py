"""What a recurrent policy keeps between the turns of a conversation."""

from typing import Any

import attrs
import numpy as np

import dlx


@attrs.define
class PolicyState:
    """The values of `dlx.Turn`'s `dialogue_ids`, `is_first` and `memory` for one dialogue."""

    dialogue_id: int
    is_first: bool = True
    memory: dict[int, dlx.Floats] = attrs.Factory(dict)

    def save(self) -> dict[str, Any]:
        """Return the state as JSON data, without the id, which is valid in only one agent."""
        memory = self.memory.get(self.dialogue_id)
        return {"is_first": self.is_first, "memory": None if memory is None else memory.tolist()}

    def restore(self, saved: Any) -> None:
        """Read `saved`, which `save` returned, or raise LookupError, TypeError or ValueError."""
        self.is_first = bool(saved["is_first"])
        if saved["memory"] is not None:
            self.memory[self.dialogue_id] = np.array(saved["memory"], dtype=np.float32)
