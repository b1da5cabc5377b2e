"""Dialogue acts, domains, and the NLU, DST and NLG protocols.

The names are imported on first use, since every `dlx` command imports this package.
"""

lazy from dlx_dialogue.acts import (
    MAX_HYPOTHESES,
    SYSTEM_ACT_TYPES,
    DialogueAct,
    Item,
    Move,
    MovePrefix,
    Reading,
    Reference,
    Reserved,
    Unapplied,
    deserialize_act,
    serialize_act,
)
lazy from dlx_dialogue.columns.column import Column
lazy from dlx_dialogue.columns.datetimes import parse_date, parse_time
lazy from dlx_dialogue.columns.inference import (
    CONTACT_WORDS,
    IDENTIFIER_WORDS,
    ColumnOptions,
    ColumnType,
    split_column_name,
)
lazy from dlx_dialogue.columns.numbers import UNITS_BY_NAME, Unit, find_unit, parse_measure
lazy from dlx_dialogue.constraints import OPERATORS, Constraint, Operator, Relaxation, SortKey
lazy from dlx_dialogue.domain import (
    MAX_INDEX_BITS,
    MAX_ROWS,
    MAX_SLOTS,
    Domain,
    find_yes_no_indices,
)
lazy from dlx_dialogue.formats import read_domain
lazy from dlx_dialogue.formats.domain_config import (
    DOMAIN_FORMAT,
    UNKNOWN_MARKERS,
    DomainConfig,
    DomainConfigError,
)
lazy from dlx_dialogue.formats.domain_directory import (
    CONFIG_FILE,
    DOMAIN_FILES,
    TABLE_FILE,
    build_domain,
    find_synonym_targets,
    load_domain_config,
    read_domain_directory,
    validate_domain_directory,
)
lazy from dlx_dialogue.formats.export import export_domain_files
lazy from dlx_dialogue.formats.normalization import (
    NOT_AVAILABLE,
    Quantity,
    casefold_text,
    normalize_text,
    parse_quantity,
)
lazy from dlx_dialogue.formats.pydial import (
    PYDIAL_FILE_STEMS,
    find_pydial_rules,
    read_pydial_domain,
)
lazy from dlx_dialogue.formats.table_file import format_table, read_header
lazy from dlx_dialogue.log import DialogueLog, LoggedDialogue, LoggedTurn, ReplayableSimulator
lazy from dlx_dialogue.protocols import (
    BELIEF_STATE,
    DeployableSimulator,
    DialogueStateTracker,
    DomainProvider,
    Nlg,
    NlgOptions,
    Nlu,
    NluError,
    NluOptions,
)
lazy from dlx_dialogue.query import (
    compute_row_mask,
    find_relaxations,
    merge_constraints,
    sort_rows,
    validate_constraint,
)

__all__ = [
    "BELIEF_STATE",
    "CONFIG_FILE",
    "CONTACT_WORDS",
    "DOMAIN_FILES",
    "DOMAIN_FORMAT",
    "IDENTIFIER_WORDS",
    "MAX_HYPOTHESES",
    "MAX_INDEX_BITS",
    "MAX_ROWS",
    "MAX_SLOTS",
    "NOT_AVAILABLE",
    "OPERATORS",
    "PYDIAL_FILE_STEMS",
    "SYSTEM_ACT_TYPES",
    "TABLE_FILE",
    "UNITS_BY_NAME",
    "UNKNOWN_MARKERS",
    "Column",
    "ColumnOptions",
    "ColumnType",
    "Constraint",
    "DeployableSimulator",
    "DialogueAct",
    "DialogueLog",
    "DialogueStateTracker",
    "Domain",
    "DomainConfig",
    "DomainConfigError",
    "DomainProvider",
    "Item",
    "LoggedDialogue",
    "LoggedTurn",
    "Move",
    "MovePrefix",
    "Nlg",
    "NlgOptions",
    "Nlu",
    "NluError",
    "NluOptions",
    "Operator",
    "Quantity",
    "Reading",
    "Reference",
    "Relaxation",
    "ReplayableSimulator",
    "Reserved",
    "SortKey",
    "Unapplied",
    "Unit",
    "build_domain",
    "casefold_text",
    "compute_row_mask",
    "deserialize_act",
    "export_domain_files",
    "find_pydial_rules",
    "find_relaxations",
    "find_synonym_targets",
    "find_unit",
    "find_yes_no_indices",
    "format_table",
    "load_domain_config",
    "merge_constraints",
    "normalize_text",
    "parse_date",
    "parse_measure",
    "parse_quantity",
    "parse_time",
    "read_domain",
    "read_domain_directory",
    "read_header",
    "read_pydial_domain",
    "serialize_act",
    "sort_rows",
    "split_column_name",
    "validate_constraint",
    "validate_domain_directory",
]
