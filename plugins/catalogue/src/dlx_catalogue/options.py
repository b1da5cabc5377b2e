"""The options of `dlx domain new`, one field per flag. An unset option is inferred."""

from collections.abc import Sequence
from typing import Literal

import attrs

FORMATS = ("csv", "json", "jsonl", "xlsx", "sqlite")


@attrs.frozen(kw_only=True)
class ReaderOptions:
    """The options that control how the input file is parsed into a table."""

    format: str | None = None
    table: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    include_hidden: bool = False
    ignore: Sequence[str] = ()  # `SchemaOptions.ignore`, whose cells need not be read


@attrs.frozen(kw_only=True)
class SchemaOptions:
    """The options that override schema inference: column roles, bins and cell conventions."""

    entity: str | None = None
    name: str | None = None
    no_name: bool = False
    search: Sequence[str] = ()
    detail: Sequence[str] = ()
    ignore: Sequence[str] = ()
    range: Sequence[str] = ()
    no_ranges: bool = False
    unknown: Sequence[str] = ()
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    type: Sequence[str] = ()
