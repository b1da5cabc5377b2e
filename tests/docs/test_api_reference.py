"""The API reference equals what its generator produces from the source."""

import importlib
import re

import griffe
import pytest

from docs import api_reference

SOURCE = '''
class Scorer(Protocol):
    """Scores actions."""

    size: int = 3  # at least 1
    _cache: dict

    def score(self, state: Any, /, *, scale: float = 1.0) -> Floats:
        """Return [D, A] scores.

        Args:
            state: of D
                dialogues.
            scale: a factor.
        """
'''


@pytest.mark.parametrize("page", api_reference.PAGES, ids=lambda page: page.name)
def test_page_is_up_to_date(page):
    expected = api_reference.format_page(page)

    assert page.read_text(encoding="utf-8") == expected, "Run python tests/docs/api_reference.py"


@pytest.mark.parametrize("module", ["dlx", "dlx.storage", "dlx.testing"])
def test_reference_names_every_export_of_the_core(module):
    text = "".join(page.read_text(encoding="utf-8") for page in api_reference.PAGES)
    names = importlib.import_module(module).__all__

    assert [name for name in names if not re.search(rf"(- `|# `{module}\.){name}\b", text)] == []


def test_entry_has_signatures_types_and_comments():
    with griffe.temporary_visited_module(SOURCE, module_name="example") as module:
        entry = api_reference.format_entry(module, "Scorer", None)

    assert entry.splitlines() == [
        "### `example.Scorer`",
        "",
        "Protocol. Scores actions.",
        "",
        "- `size: int = 3`: at least 1",
        "- `score(state, *, scale=1.0) -> Floats`: Return [D, A] scores.",
        "  - `state: Any`: of D dialogues.",
        "  - `scale: float`: a factor.",
    ]
