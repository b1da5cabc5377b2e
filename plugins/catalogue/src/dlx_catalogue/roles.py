"""Heuristics for the role of each column that no option assigns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import dlx
from dlx_catalogue.column_profile import ColumnProfile
from dlx_catalogue.options import SchemaOptions
from dlx_catalogue.table import format_count
from dlx_dialogue import MAX_SLOTS, SCALAR_TYPES, ColumnType

NAME_WORDS = {"name", "title", "nom", "nombre", "nome", "naam", "titel", "titre", "título"}
ATTRIBUTE_WORDS = {"color", "colour", "size", "type", "kind", "category", "status", "material"}
MAX_SEARCH_VALUES = 500
MAX_UNBINNED_NUMBERS = 8
MAX_MEAN_VALUE_LENGTH = 30
MAX_LONG_VALUES = 20  # of a search slot whose values are up to twice that length
MAX_SET_ELEMENTS = 50
MAX_MEAN_NAME_LENGTH = 60
MIN_KNOWN_FRACTION = 0.3  # of the rows of a search slot
MAX_SMALL_TABLE_ROWS = 12

type Profiles = Mapping[str, ColumnProfile]


class Role(NamedTuple):
    """The role of a column, and the reason that is printed for it."""

    kind: str  # name, search, name and search, binned (search with bins), detail, unused, ignore
    reason: str


EXCESS_ROLE = Role("unused", f"a domain has {MAX_SLOTS} slots at most")


def assign_roles(
    explicit_roles: Mapping[str, Role], columns: Profiles, options: SchemaOptions
) -> dict[str, Role]:
    """Return `explicit_roles` with an inferred role added for every other column."""
    roles = dict(explicit_roles)
    for name, role in explicit_roles.items():
        if role.kind == "search" and _is_binnable(columns[name], options):
            roles[name] = role._replace(kind="binned")
    if not (options.name or options.no_name):
        unassigned = [column for name, column in columns.items() if name not in roles]
        roles |= _infer_name_role(unassigned)
    inferred_roles = {
        name: _infer_role(column, columns, options)
        for name, column in columns.items()
        if name not in roles
    }
    return _enforce_slot_limits(roles | inferred_roles, inferred_roles, columns)


def _infer_name_role(columns: Sequence[ColumnProfile]) -> dict[str, Role]:
    """Return the role of the best name column in `columns`, or an empty dict if there is none."""
    name_like = [
        column
        for column in columns
        if column.known_count and NAME_WORDS.intersection(column.name_words[-1:])
    ]
    name_like.sort(
        key=lambda column: (column.name != "name", len(column.name_words), -column.distinct_count)
    )
    mostly_unique = [
        column
        for column in columns
        if column.distinct_count >= 0.8 * column.row_count and not column.is_entity_specific
    ]
    textual = [
        column
        for column in mostly_unique
        if column.typed.type in (ColumnType.TEXT, ColumnType.CATEGORY)
        and column.mean_length <= MAX_MEAN_NAME_LENGTH
        and column.has_letters
        and not (column.is_identifier or column.typed.is_ordered or column.typed.warning)
        and ATTRIBUTE_WORDS.isdisjoint(column.name_words[-1:])
        # Among a few rows, the values of a category are mostly unique by chance.
        and (column.row_count > MAX_SMALL_TABLE_ROWS or not _is_categorical(column))
    ]
    by_name = [column for column in name_like if 2 * column.distinct_count >= column.row_count]
    by_name += [column for column in name_like if column.name == "name"]
    identifiers = [
        column for column in mostly_unique if column.is_identifier and not column.is_row_number
    ]
    for candidates, reason in [
        (by_name, "by its column name"),
        (textual, "the first text column with mostly unique values"),
        (identifiers, "an identifier, since no column contains names"),
    ]:
        if candidates:
            return {candidates[0].name: Role("name", reason)}
    return {}


def _is_categorical(column: ColumnProfile) -> bool:
    """Return whether values occur twice on average, or any value repeats in a small table."""
    if column.row_count <= MAX_SMALL_TABLE_ROWS:
        return column.distinct_count < column.known_count
    return 2 * column.distinct_count <= column.known_count


def _is_binnable(column: ColumnProfile, options: SchemaOptions) -> bool:
    """Return whether `column` has numbers, times or dates, and too many to list."""
    has_few_values = column.distinct_count <= 2 or (
        column.distinct_count <= MAX_UNBINNED_NUMBERS and _is_categorical(column)
    )
    if options.no_ranges or has_few_values or column.is_identifier or column.is_entity_specific:
        return False
    return column.typed.type in SCALAR_TYPES


def _infer_role(column: ColumnProfile, columns: Profiles, options: SchemaOptions) -> Role:
    if column.known_count == 0:
        return Role("unused", "empty in every row")
    if options.search:
        return Role("detail", "not given with --search")
    if column.distinct_count == 1:
        return Role("detail", "it has only one value")
    if column.is_identifier:
        return Role("detail", "an identifier")
    if column.is_entity_specific and column.distinct_count > 2:
        return Role("detail", "by its column name, specific to one row")
    if column.known_count < MIN_KNOWN_FRACTION * column.row_count:
        return Role("detail", f"known in only {format_count(column.known_count, 'row')}")
    if _has_numeric_siblings(column, columns):
        return Role("detail", f'one of several numbers under "{column.name.rpartition(".")[0]}"')
    if _is_binnable(column, options):
        values = f"{column.distinct_count:,} different {column.typed.type}s"
        return Role("binned", f"{values}, so in ranges")
    if column.typed.warning:
        return Role("detail", "its cells are ambiguous")
    if column.typed.type is ColumnType.SET:
        return _infer_set_role(column)
    has_few_values = column.distinct_count <= min(MAX_LONG_VALUES, column.known_count / 4)
    if column.mean_length > MAX_MEAN_VALUE_LENGTH * (2 if has_few_values else 1):
        return Role("detail", "long text")
    if column.distinct_count > MAX_SEARCH_VALUES or not _is_categorical(column):
        return Role("detail", f"{column.distinct_count:,} values are too many to choose from")
    return Role("search", f"{column.distinct_count:,} values that rows share")


def _infer_set_role(column: ColumnProfile) -> Role:
    element_count = len(column.typed.values)
    if column.distinct_count > MAX_SEARCH_VALUES:
        return Role("detail", f"{column.distinct_count:,} different lists")
    if element_count > min(MAX_SET_ELEMENTS, column.known_count):
        return Role("detail", f"{element_count:,} elements are too many to choose from")
    return Role("search", f"lists of {element_count:,} elements that rows share")


def _has_numeric_siblings(column: ColumnProfile, columns: Profiles) -> bool:
    """Return whether `column` is one of several nested fields that are all numeric.

    With `price.single` and `price.double`, a constraint such as "under 60" would be ambiguous.
    """
    parent = column.name.rpartition(".")[0]
    if not parent:
        return False
    siblings = [other for name, other in columns.items() if name.rpartition(".")[0] == parent]
    return len(siblings) > 1 and all(
        sibling.typed.type is ColumnType.NUMBER for sibling in siblings
    )


def _select_fallback_search_role(
    roles: Mapping[str, Role], inferred_roles: Mapping[str, Role], columns: Profiles
) -> dict[str, Role]:
    """Return a search role for the best detail, or for the name if no user would know a detail."""
    details = [columns[name] for name, role in inferred_roles.items() if role.kind == "detail"]
    candidates = [each for each in details if not (each.is_identifier or each.is_entity_specific)]
    if candidates:
        best = min(candidates, key=lambda each: (each.distinct_count == 1, each.distinct_count))
        return {best.name: Role("search", "no other column is better to search by")}
    for name, role in roles.items():
        if role.kind == "name" and details and not columns[name].is_identifier:
            return {name: Role("name and search", "the name, since no other column is searchable")}
    raise dlx.InputError(
        f"no column is left to search by, of {', '.join(columns)}. Give one with --search, "
        "or if the columns were not separated, the correct --delimiter."
    )


def _enforce_slot_limits(
    roles: dict[str, Role], inferred_roles: Mapping[str, Role], columns: Profiles
) -> dict[str, Role]:
    """Change inferred roles so that there is a search slot, and at most `MAX_SLOTS` slots."""
    if not any(role.kind in ("search", "binned") for role in roles.values()):
        roles = roles | _select_fallback_search_role(roles, inferred_roles, columns)
    slots = [name for name in roles if roles[name].kind in ("search", "binned", "detail")]
    slots.sort(key=lambda name: (name in inferred_roles, roles[name].kind == "detail"))
    excess = [name for name in slots[MAX_SLOTS - 1 :] if name in inferred_roles]
    return roles | dict.fromkeys(excess, EXCESS_ROLE)
