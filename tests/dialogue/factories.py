"""Factories for small domains in both file formats."""

import contextlib
import itertools
import json
import sqlite3

import tomli_w

SEARCH = {"size": ["big", "small"], "colour": ["red", "blue"], "tame": ["0", "1"]}
HEADER = ["name", *SEARCH, "phone"]
# Two rows per combination of values, so that every goal without `dontcare` matches two rows.
ROWS = [
    [f"pet {index}", *values, f"555 {index}"]
    for index, values in enumerate(2 * list(itertools.product(*SEARCH.values())))
]
RULES = {
    "type": "pet",
    "informable": {"name": [row[0] for row in ROWS], **SEARCH},
    "requestable": HEADER,
    "system_requestable": list(SEARCH),
}

TABLE = """name,colour,price,phone
Ada,red,$5,01
Bo,Red,$10,02
Cy,blue,free,n/a
ada,red,"$1,200",04
,?,$20,05
"""
CONFIG = {"format": 1, "name": "name", "search": ["colour", "price"], "details": ["phone"]}


def write_pydial_domain(directory, stem="Pets", rows=ROWS, header=HEADER, **rule_overrides):
    """Write a rules file and a database to `directory`, and return the rules file's path."""
    directory.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(directory / f"{stem}-dbase.db")) as database, database:
        database.execute(f"CREATE TABLE {stem} ({', '.join(header)})")
        database.executemany(f"INSERT INTO {stem} VALUES ({','.join('?' * len(header))})", rows)
    rules_file = directory / f"{stem}-rules.json"
    rules_file.write_text(json.dumps(RULES | rule_overrides))
    return rules_file


def write_domain_directory(directory, table=TABLE, **config_overrides):
    """Write `table.csv` and `domain.toml` to `directory`, and return it. None removes a key."""
    config = {key: value for key, value in (CONFIG | config_overrides).items() if value is not None}
    (directory / "table.csv").write_text(table, encoding="utf-8")
    (directory / "domain.toml").write_text(tomli_w.dumps(config), encoding="utf-8")
    return directory
