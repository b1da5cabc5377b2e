"""The spec validator applied to other TOML tables."""

from pathlib import Path
from typing import Any, Literal

import attrs
import pytest

import dlx


@attrs.frozen(kw_only=True)
class Item:
    weight: float = dlx.option(1.0, "A weight.", above=0)


@attrs.frozen(kw_only=True)
class Config:
    counts: int | tuple[int, ...] | None = None
    items: dict[str, Item | Literal[False]] = attrs.Factory(dict)
    extra: dict[str, Any] = attrs.Factory(dict)
    file: Path | None = None
    label: str = attrs.field(default="x", validator=attrs.validators.min_len(1))


def test_unions_mappings_and_relative_paths_are_structured(tmp_path):
    (tmp_path / "data.csv").touch()
    table = {
        "counts": [1, 2],
        "items": {"a.b": {"weight": 2}, "c": False},
        "extra": {"d": [True]},
        "file": "data.csv",
    }

    assert dlx.structure_options(Config, table, tmp_path / "config.toml") == Config(
        counts=(1, 2),
        items={"a.b": Item(weight=2.0), "c": False},
        extra={"d": [True]},
        file=(tmp_path / "data.csv").resolve(),
    )


def test_all_problems_are_reported_with_their_full_keys():
    table = {"counts": True, "items": {"a": {"weight": 0}, "b": 3}, "label": "", "extar": {}}

    with pytest.raises(dlx.SpecError, match=r"config\.toml has 5 problems") as caught:
        dlx.structure_options(Config, {"top": table}, Path("config.toml"), key="top")

    problems = {problem.key: problem.message for problem in caught.value.problems}
    assert problems["top.counts"] == "must be an integer, got true."
    assert problems["top.items.a.weight"].startswith("must be greater than 0, got 0.0.")
    assert problems["top.items.b"].startswith("must be a table, got 3.")
    assert 'Did you mean "extra"?' in problems["top.extar"]
    assert "top.label" in problems


def test_direct_construction_names_the_field_that_is_out_of_bounds():
    with pytest.raises(ValueError, match="weight must be greater than 0, got -1"):
        Item(weight=-1)


def test_list_of_components_has_a_non_empty_default():
    greedy = dlx.list_components("selector")["greedy"]()

    @attrs.frozen
    class Holder:
        selectors: tuple = dlx.component("selector", (greedy,), "Selectors.")

    assert dlx.structure_options(Holder, {}).selectors == (greedy,)
