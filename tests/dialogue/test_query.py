"""Filtering, sorting, merging and relaxing by constraints."""

import operator
import random
import re

import pytest
from dialogue.factories import write_domain_directory

import dlx
from dlx_dialogue import (
    Constraint,
    DomainConfig,
    Relaxation,
    SortKey,
    build_domain,
    compute_row_mask,
    find_relaxations,
    merge_constraints,
    read_domain,
    sort_rows,
    validate_constraint,
)

TABLE = """name,brand,tags,price,opens,since,tier
A,Acme,"wool, red",£10,9 am,2024-01-05 18:00,cheap
B,acme,wool,£22,17:30,2024-01-05 08:00,expensive
C,Zeta,red,free,noon,3 May 2023,moderate
D,,,NA,,,
"""


@pytest.fixture(params=[1, 2], ids=["format 1", "format 2"])
def domain(request, tmp_path):
    roles = {"search": ["brand", "price"], "details": ["tags", "opens", "since", "tier"]}
    write_domain_directory(tmp_path, TABLE, format=request.param, ranges={"price": [20]}, **roles)
    return read_domain(tmp_path)


def parse_constraints(text):
    """Parse `a>1 & b=x/y`, where `|` in place of `/` sets `any_of`, and `a?` is `any`."""
    matches = (re.fullmatch(r"(\w+)([<>=!?]+)(.*)", part) for part in text.split(" & "))
    return [
        Constraint(slot, "any")
        if symbol == "?"
        else Constraint(slot, symbol, re.split(r"[/|]", values), "|" in values)
        for slot, symbol, values in (match.groups() for match in matches)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("brand=ACME", "AB"), ("brand=acme/zeta", "ABC"), ("brand=Other", ""), ("name=b", "B")],
        *[("brand!=Acme", "C"), ("brand!=Other", "ABC"), ("brand?", "ABCD")],
        *[("price<10", "C"), ("price<=10", "AC"), ("price>5 & price<15", "A"), ("price!=10", "BC")],
        *[("price=under 20", "AC"), ("price>under 20", "B"), ("price=free", "C")],
        *[("tags=wool", "AB"), ("tags=wool/red", "A"), ("tags=wool|red", "ABC")],
        *[("tags!=red", "B"), ("tags=wool, red", "A")],
        *[("opens>=12:00", "BC"), ("opens=09:00", "A"), ("tier<expensive", "AC")],
        *[("since=2024-01-05", "AB"), ("since<=2024-01-05", "ABC"), ("since>2024-01-05", "")],
    ],
)
def test_mask_selects_the_rows_that_satisfy_the_constraints(domain, text, expected):
    mask = compute_row_mask(domain, parse_constraints(text))

    assert "".join(name for name, flag in zip("ABCD", mask, strict=True) if flag) == expected


def test_comparisons_equal_a_reference_implementation_on_random_measures():
    rng = random.Random(0)
    grams = [rng.choice([None, *range(0, 5000, 100)]) for _ in range(300)]
    cells = [
        "NA" if mass is None else rng.choice([f"{mass:,} g", f"{mass / 1000} kg"]) for mass in grams
    ]
    config = DomainConfig(search=("mass",), ranges={"mass": (1000,)}, units={"mass": "g"})
    domain = build_domain(config, {"mass": cells})
    functions = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "=": "eq", "!=": "ne"}

    for _ in range(200):
        symbol, bound = rng.choice(list(functions)), rng.randrange(0, 5000, 50)
        compare = getattr(operator, functions[symbol])
        expected = [mass is not None and compare(mass, bound) for mass in grams]
        constraint = Constraint("mass", symbol, [str(bound)])
        assert compute_row_mask(domain, [constraint]).tolist() == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("price>10", "price<20", "price>10 & price<20"),
        ("price>10", "price>5", "price>5"),
        ("price>20", "price<20", "price<20"),
        ("price>=20", "price<=20", "price>=20 & price<=20"),
        ("price>10 & price<20", "price=5", "price=5"),
        ("price=5", "price>10", "price>10"),
        ("price!=15", "price>10", "price!=15 & price>10"),
        ("brand!=Acme", "brand!=Zeta", "brand!=Acme & brand!=Zeta"),
        ("brand=Acme & price<9", "brand=Zeta", "price<9 & brand=Zeta"),
        ("brand=Acme/Zeta", "brand!=acme", "brand=Zeta & brand!=acme"),
        ("brand!=Acme", "brand=Acme", "brand=Acme"),
        ("brand=Acme", "brand?", "brand?"),
        ("tags=wool", "tags=red", "tags=wool & tags=red"),
        ("tags!=red", "tags=red", "tags=red"),
        ("tags=wool/red", "tags!=red", "tags=wool & tags!=red"),
    ],
)
def test_new_constraints_replace_only_those_that_they_contradict(domain, old, new, expected):
    merged = merge_constraints(domain, parse_constraints(old), parse_constraints(new))

    assert list(merged) == parse_constraints(expected)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ([SortKey("price")], [2, 0, 1, 3]),
        ([SortKey("price", descending=True)], [1, 0, 2, 3]),
        ([SortKey("tier")], [0, 2, 1, 3]),
        ([SortKey("since")], [2, 1, 0, 3]),
        ([SortKey("brand"), SortKey("opens", descending=True)], [1, 0, 2, 3]),
    ],
)
def test_rows_are_sorted_with_unknown_cells_last(domain, keys, expected):
    assert sort_rows(domain, [3, 0, 1, 2], keys).tolist() == expected


def test_relaxations_are_the_smallest_with_most_rows_first(domain):
    price, brand = constraints = parse_constraints("price<5 & brand=Acme")

    assert find_relaxations(domain, constraints) == [
        Relaxation((price,), 2),
        Relaxation((brand,), 1),
    ]
    assert find_relaxations(domain, [brand]) == find_relaxations(domain, []) == []


def test_relaxation_drops_two_constraints_if_one_is_not_enough(domain):
    constraints = parse_constraints("price>99 & brand=Other & tags=red")

    assert find_relaxations(domain, constraints) == [Relaxation(tuple(constraints[:2]), 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prise=1", 'Did you mean "price"'),
        ("brand<Z", "no order"),
        ("price<3 kg", "not comparable"),
    ],
)
def test_undefined_constraint_is_rejected(domain, text, message):
    with pytest.raises(dlx.InputError, match=message):
        validate_constraint(domain, *parse_constraints(text))


@pytest.mark.parametrize("arguments", [("~", ["1"]), ("<", ["1", "2"]), ("=", []), ("any", ["1"])])
def test_malformed_constraint_is_rejected(arguments):
    with pytest.raises(ValueError, match="got"):
        Constraint("price", *arguments)
