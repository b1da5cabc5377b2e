"""The meaning of a request, evaluated on a table's generated values without any code of dlx.

A line of a request file is `TEXT => CLAUSE; CLAUSE`. A clause is `min COLUMN`, `max COLUMN`, or
`COLUMN OPERATOR VALUE`. With `=` and `!=`, `A/B` is A or B, and a set cell equals each element.
"""

import datetime
import operator
import re
from typing import NamedTuple

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SUPERLATIVES = {"min": min, "max": max}
VALUE_PARSERS = {
    float: float,
    str: str,
    datetime.time: datetime.time.fromisoformat,
    datetime.date: datetime.date.fromisoformat,
}


class Clause(NamedTuple):
    column: str
    operator: str
    values: str = ""

    def is_satisfied_by(self, row):
        """Return whether `row` satisfies the clause. Every row satisfies a superlative."""
        cell = row[self.column]
        if self.operator in SUPERLATIVES:
            return True
        elements = cell if isinstance(cell, list) else [cell]
        values = [*map(VALUE_PARSERS[type(elements[0])], self.values.split("/"))]
        if self.operator in COMPARISONS:
            return COMPARISONS[self.operator](cell, *values)
        return any(value in elements for value in values) == (self.operator == "=")


class Request(NamedTuple):
    text: str
    clauses: list[Clause]


def parse_clause(text):
    if match := re.fullmatch(r"(min|max) (\w+)", text):
        return Clause(match[2], match[1])
    return Clause(*re.fullmatch(r"(\w+)(!=|[<>]=?|=)(.+)", text).groups())


def read_requests(file):
    pairs = (line.split(" => ") for line in file.read_text(encoding="utf-8").splitlines())
    return [Request(text, [*map(parse_clause, meaning.split("; "))]) for text, meaning in pairs]


def find_matching_rows(rows, clauses):
    """Return the indices of the `rows` that satisfy all `clauses`, superlatives aside."""
    return {i for i, row in enumerate(rows) if all(c.is_satisfied_by(row) for c in clauses)}


def find_acceptable_rows(rows, clauses):
    """Return the indices of the matching `rows` that are also best under any superlative."""
    indices = find_matching_rows(rows, clauses)
    for column, operator_name, _ in clauses:
        if indices and operator_name in SUPERLATIVES:
            best = SUPERLATIVES[operator_name](rows[i][column] for i in indices)
            indices = {i for i in indices if rows[i][column] == best}
    return indices
