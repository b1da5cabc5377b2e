"""The `[sweep]` table of a spec: its schema, and the merge of each variant's spec layers."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

import dlx

MAX_TRIALS = 100_000


def _validate_seeds(_options: object, _field: object, seeds: int | tuple[int, ...] | None) -> None:
    if isinstance(seeds, int) and not 1 <= seeds <= MAX_TRIALS:
        raise ValueError(f"must be a count from 1 to {MAX_TRIALS:,} or a list, got {seeds}")
    if isinstance(seeds, tuple) and not (
        len(set(seeds)) == len(seeds) > 0 and all(0 <= seed < 2**63 for seed in seeds)
    ):
        raise ValueError(
            f"must be a non-empty list of distinct integers from 0 to 2**63 - 1, got {list(seeds)}"
        )


def _validate_axes(_options: object, _field: object, axes: Mapping[str, Any]) -> None:
    errors = []
    for axis, values in dlx.flatten_mapping(axes):
        if axis == "run.seed":
            errors.append('"run.seed" cannot be an axis. Use the key seeds, as in sweep.seeds = 3')
        elif not (isinstance(values, list) and values):
            errors.append(
                f'"{axis}" must be a non-empty list such as [1, 2], got {dlx.format_value(values)}'
            )
        elif len({json.dumps(value, default=str, sort_keys=True) for value in values}) < len(
            values
        ):
            errors.append(
                f'"{axis}" has a duplicate value in {dlx.format_value(values)}. Remove it'
            )
    if errors:
        raise ValueError(". ".join(errors))


def _validate_file(_options: object, _field: object, path: Path | None) -> None:
    if path and not path.is_file():
        raise ValueError(f"must be a file, got the directory {path}")


@attrs.frozen(kw_only=True)
class _GridOptions:
    """The keys that both `[sweep]` and a variant accept."""

    seeds: int | tuple[int, ...] | None = attrs.field(default=None, validator=_validate_seeds)
    axes: dict[str, Any] = attrs.field(factory=dict, validator=_validate_axes)

    def get_seeds(self) -> Sequence[int]:
        """Return the seeds, with a count n expanded to 1 to n. Empty if `seeds` is not set."""
        return range(1, self.seeds + 1) if isinstance(self.seeds, int) else self.seeds or ()

    def flatten_axes(self) -> dict[str, Sequence[Any]]:
        """Return the values of each axis by dotted key."""
        return dict(dlx.flatten_mapping(self.axes))


@attrs.frozen(kw_only=True)
class _VariantOptions(_GridOptions):
    """The schema of `[sweep.variants.NAME]`."""

    spec: Path | None = attrs.field(default=None, validator=_validate_file)
    set: dict[str, Any] = attrs.Factory(dict)


@attrs.frozen(kw_only=True)
class _SweepOptions(_GridOptions):
    """The schema of `[sweep]`."""

    published: Path | None = attrs.field(default=None, validator=_validate_file)
    variants: dict[str, _VariantOptions | bool] = attrs.Factory(dict)


@attrs.frozen(kw_only=True)
class Variant:
    """A variant with its spec layers merged, and its effective axes and seeds."""

    name: str
    raw_spec: dlx.RawSpec  # A trial's spec without its axis values and its seed.
    axes: Mapping[str, Sequence[Any]]
    seeds: Sequence[int]


@attrs.frozen(kw_only=True)
class SweepConfig:
    """A validated `[sweep]` table. `variants` holds only the enabled variants."""

    name: str
    variants: list[Variant]
    shared_axes: Sequence[str]  # the dotted keys in `sweep.axes`
    published_file: Path | None

    def get_axis_keys(self, variant_name: str) -> Sequence[str]:
        """Return the dotted keys of a variant's axes, or `shared_axes` unless it is enabled."""
        return next(([*v.axes] for v in self.variants if v.name == variant_name), self.shared_axes)


def load_sweep_config(sweep_spec: dlx.RawSpec) -> SweepConfig:
    """Validate the `[sweep]` table, and merge the spec layers of each enabled variant.

    Args:
        sweep_spec: The sweep's spec file, merged with the files it extends and the overrides.

    Raises:
        InputError: If the table is missing or invalid.
    """
    if "sweep" not in sweep_spec.table:
        raise dlx.InputError(f"{sweep_spec.source} has no [sweep] table. Add one, or use dlx run.")
    options = dlx.structure_options(_SweepOptions, sweep_spec, key="sweep")
    name = sweep_spec.source.stem if sweep_spec.source else "sweep"
    all_variants = options.variants or {name: _VariantOptions()}
    if problems := list(_check_variants(all_variants, options.flatten_axes())):
        raise dlx.SpecError(str(sweep_spec.source or "the sweep"), problems)
    variants = [
        _resolve_variant(variant_name, variant, options, sweep_spec)
        for variant_name, variant in all_variants.items()
        if isinstance(variant, _VariantOptions)
    ]
    return SweepConfig(
        name=name,
        variants=variants,
        shared_axes=[*options.flatten_axes()],
        published_file=options.published,
    )


def _check_variants(
    variants: Mapping[str, _VariantOptions | bool], sweep_axes: Mapping[str, Any]
) -> Iterator[dlx.Problem]:
    """Yield problems unless a variant is enabled, and each is false or adds no task axis."""
    if not any(variants.values()):
        yield dlx.Problem("sweep.variants", "every variant is set to false. Enable at least one.")
    for name, variant in variants.items():
        if variant is True:
            message = "must be a table, or false to disable it, got true. Write {} for no changes."
            yield dlx.Problem(f"sweep.variants.{name}", message)
        for axis in () if isinstance(variant, bool) else variant.flatten_axes():
            if axis not in sweep_axes and dlx.is_task_key(axis):
                suggestion = dlx.format_suggestion(axis, sweep_axes)
                message = f"is not in sweep.axes, as an axis over tasks must be. {suggestion}"
                yield dlx.Problem(f"sweep.variants.{name}.axes.{axis}", message)


def _resolve_variant(
    name: str, options: _VariantOptions, sweep_options: _SweepOptions, sweep_spec: dlx.RawSpec
) -> Variant:
    """Merge the base spec, the sweep's other tables, `options.set` and overrides, in that order."""
    other_tables = {key: value for key, value in sweep_spec.table.items() if key != "sweep"}
    raw_spec = attrs.evolve(sweep_spec, table=other_tables)
    layers = _group_values_by_origin(raw_spec)
    if options.spec:
        # `options.spec` replaces every file that the sweep extends, except other sweep files.
        sweep_files = {sweep_spec.source} | {
            origin for key, origin in sweep_spec.origins.items() if key.startswith("sweep.")
        }
        # `options.spec` has symbolic links resolved, which would change its relative paths.
        declared_path = sweep_spec.table["sweep"]["variants"][name]["spec"]
        origin = sweep_spec.get_origin(f"sweep.variants.{name}.spec")
        raw_spec = dlx.read_raw_spec((origin.parent if origin else Path()) / declared_path)
        for origin, layer in layers.items():
            if origin and origin in sweep_files:
                raw_spec = raw_spec.merge_overrides(layer, origin)
    for key, value in options.set.items():
        leaf_key, _ = next(dlx.flatten_mapping({key: value}), (key, None))
        origin = sweep_spec.get_origin(f"sweep.variants.{name}.set.{leaf_key}")
        raw_spec = raw_spec.merge_overrides({key: value}, origin)
    overrides = layers.get(None, {})
    raw_spec = raw_spec.merge_overrides(overrides)

    # An override of an axis or of `run.seed` restricts the sweep to that value.
    axes = sweep_options.flatten_axes() | options.flatten_axes()
    axes |= {key: [value] for key, value in overrides.items() if key in axes}
    seeds = options.get_seeds() or sweep_options.get_seeds()
    if "run.seed" in overrides or not seeds:
        seeds = [dict(dlx.flatten_mapping(raw_spec.table)).get("run.seed", 0)]
    return Variant(name=name, raw_spec=raw_spec, axes=axes, seeds=seeds)


def _group_values_by_origin(raw_spec: dlx.RawSpec) -> dict[Path | None, dict[str, Any]]:
    """Return the values that each file sets, by dotted key. Overrides have the origin None."""
    layers: dict[Path | None, dict[str, Any]] = {origin: {} for origin in raw_spec.origins.values()}
    for key, value in dlx.flatten_mapping(raw_spec.table):
        layers.setdefault(raw_spec.get_origin(key), {})[key] = value
    return layers
