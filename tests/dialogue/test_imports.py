"""The import cost of the dialogue package."""

from support import spawn_python, wait_for_process


def test_importing_all_exported_names_loads_neither_numba_nor_torch():
    program = """
import sys, dlx_dialogue
exports = [getattr(dlx_dialogue, name) for name in dlx_dialogue.__all__]
print([name for name in ("sqlite3", "numba", "torch") if name in sys.modules])
"""

    assert wait_for_process(spawn_python("-c", program)) == (0, "['sqlite3']\n")
