"""Matching each component's `needs` with the kinds and `provides` of the others."""

import itertools
from collections.abc import Collection, Iterator, Mapping

from dlx.errors import Problem
from dlx.options import get_needs, get_provides
from dlx.registry import CORE_KINDS, RegisteredComponent, Registry


def check_compatibility(
    components: Mapping[str, RegisteredComponent],
    unresolved_kinds: Collection[str],
    registry: Registry,
) -> Iterator[Problem]:
    """Yield a problem for each unmet need, and for a replay buffer that nothing needs.

    Args:
        components: the spec's components by dotted key.
        unresolved_kinds: kinds whose component is invalid or not loaded, and so may meet any need.
        registry: the installed components, for suggestions.
    """
    capabilities_by_scope: dict[str, set[str]] = {}
    for key, component in components.items():
        scope = _find_scope(key, components)
        capabilities_by_scope.setdefault(scope, set()).update(_get_capabilities(component))
    for key, component in components.items():
        scopes = itertools.accumulate((f"{part}." for part in key.split(".")), initial="")
        available = {name for scope in scopes for name in capabilities_by_scope.get(scope, ())}
        for need in get_needs(component.options):
            providers = [c for c in registry.components if need in _get_capabilities(c)]
            possible_kinds = {need, *(provider.kind for provider in providers)}
            if need not in available and possible_kinds.isdisjoint(unresolved_kinds):
                choices = " or ".join(f'{c.kind}.use = "{c.name}"' for c in providers)
                suggestion = f"Set {choices}." if choices else "Install a plugin that provides it."
                message = f'"{component.name}" needs "{need}", which this spec lacks. {suggestion}'
                yield Problem(key, message)

    yield from _check_mixture(components)
    if "replay" in components and not unresolved_kinds:
        needs = {need for component in components.values() for need in get_needs(component.options)}
        if needs.isdisjoint(_get_capabilities(components["replay"])):
            yield Problem(
                "replay",
                f'"{components["replay"].name}" is unused, because the policy '
                f'"{components["policy"].name}" needs no replay buffer. Remove [replay], '
                "or set replay = false.",
            )


def _check_mixture(components: Mapping[str, RegisteredComponent]) -> Iterator[Problem]:
    """Yield a problem for each component that cannot take part in a mixture of `tasks`."""
    if "tasks[0]" not in components or not (simulator := components.get("simulator")):
        return
    state_names = set(get_provides(simulator.options))
    for key, component in components.items():
        if key.startswith("tasks[") and "." not in key and component is not simulator:
            yield Problem(
                f"{key}.use", f'must be "{simulator.name}", as in [simulator]. Remove it.'
            )
        elif key != "encoder" and state_names.intersection(get_needs(component.options)):
            yield Problem(
                key,
                f'"{component.name}" reads the state of one task, so it cannot run on tasks. '
                "Use a sweep over the tasks.",
            )


def _get_capabilities(component: RegisteredComponent) -> set[str]:
    return {component.kind, *get_provides(component.options)}


def _find_scope(key: str, components: Mapping[str, RegisteredComponent]) -> str:
    """Return the key prefix of the components whose needs the component at `key` can meet.

    A nested component of a core kind, such as a selector's own encoder, serves only its holder,
    and so does everything inside it. Any other component serves the whole spec.
    """
    while "." in key:
        parent_key = key.rpartition(".")[0]
        if key in components and components[key].kind in CORE_KINDS:
            return f"{parent_key}."
        key = parent_key
    return ""
