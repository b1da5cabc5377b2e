"""The tables and the goal model, independent of their source."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

type Row = Mapping[str, Any]  # A slot's cell is a string. Other columns only count, in 11.7.
type Weights[Outcome] = Mapping[Outcome, float]  # proportional to probabilities


@attrs.frozen(kw_only=True)
class DomainStatistics:
    """The distributions of one domain's sub-goals. The order of the slots matters (3.6, 3.7)."""

    slot_sets: Weights[tuple[str, ...]]
    values: Mapping[str, Weights[str]]  # by search slot or booking slot
    request_probabilities: Mapping[str, float]
    booking_probability: float = 0.0
    first_pass_probabilities: Mapping[str, float] = attrs.Factory(dict)  # by booking slot


@attrs.frozen(kw_only=True)
class Dataset:
    """All the data of a simulator.

    Attributes:
        source: The provenance, which starts with "real" or "generated".
        tables: The system view (2.2), by domain.
        evaluator_tables: The evaluator view (2.3) of the attraction and hospital tables.
        domain_orders: The distribution of a goal's domains.
        statistics: The distributions of sub-goals, by domain.
    """

    source: str
    tables: Mapping[str, Sequence[Row]]
    evaluator_tables: Mapping[str, Sequence[Row]]
    domain_orders: Weights[tuple[str, ...]]
    statistics: Mapping[str, DomainStatistics]

    def compute_hash(self) -> str:
        """Return a hash of everything but `source`."""
        goal_model = repr([self.domain_orders, self.statistics])
        content = json.dumps([self.tables, self.evaluator_tables, goal_model])
        return hashlib.sha256(content.encode()).hexdigest()[:12]
