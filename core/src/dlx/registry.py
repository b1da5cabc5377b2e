"""Discovery of the installed plugins and their components."""

import functools
import inspect
import tomllib
from collections.abc import Callable, Iterable
from importlib import metadata, resources
from typing import TYPE_CHECKING

import attrs
import click
import pluggy

from dlx import hookspecs
from dlx.dependencies import format_install_hint
from dlx.errors import InputError, format_suggestion

if TYPE_CHECKING:
    from dlx.spec.merge import RawSpec

# For each kind, its hook and its help.
CORE_KINDS = {
    "simulator": ("dlx_simulators", "The task: users, actions and rewards."),
    "encoder": ("dlx_state_encoders", "Encodes the dialogue state as features."),
    "policy": ("dlx_policies", "Scores actions, and may learn."),
    "replay": ("dlx_replay_buffers", "Stores transitions for a learner to sample."),
    "selector": ("dlx_action_selectors", "Selects actions from scores during training."),
    "experience": ("dlx_experience_sources", "Supplies training dialogues in place of simulation."),
    "observer": ("dlx_observers", "Receives a run's progress events."),
}


@attrs.frozen
class Plugin:
    name: str
    distribution: str
    version: str

    def __str__(self) -> str:
        return f'"{self.name}" ({self.distribution} {self.version})'


@attrs.frozen
class RegisteredComponent:
    """An options class, with the kind and name under which a plugin registered it."""

    kind: str
    name: str
    options: type
    plugin: Plugin

    @property
    def help(self) -> str:
        return (inspect.getdoc(self.options) or "").partition("\n")[0]


@attrs.frozen(kw_only=True)
class _PluginContributions:
    """The results of one plugin's hooks, or the error from loading it."""

    plugin: Plugin
    kinds: dict[str, str] = attrs.Factory(dict)
    components: list[RegisteredComponent] = attrs.Factory(list)
    commands: list[tuple[click.Command, Plugin]] = attrs.Factory(list)
    spec_tables: dict[str, Callable[[RawSpec], str]] = attrs.Factory(dict)
    load_error: str | None = None


class Registry:
    """All component kinds, components, commands and spec tables.

    Args:
        extra_plugins: modules or objects with hooks, to use in addition to the installed plugins.
    """

    def __init__(self, extra_plugins: Iterable[object] = ()) -> None:
        loaded = [*_load_installed_plugins()]
        for hooks in extra_plugins:
            plugin = Plugin(getattr(hooks, "__name__", type(hooks).__name__), "not installed", "0")
            loaded.append(_load_plugin(plugin, lambda hooks=hooks: hooks))  # type: ignore[misc]
        self.kinds = {kind: help for kind, (_, help) in CORE_KINDS.items()}
        self.kinds |= {kind: help for each in loaded for kind, help in each.kinds.items()}
        self.components = [component for each in loaded for component in each.components]
        self.commands = [command for each in loaded for command in each.commands]
        self.spec_tables = {k: check for each in loaded for k, check in each.spec_tables.items()}
        self.load_errors = [each.load_error for each in loaded if each.load_error]
        self._loaded = loaded

    def get_kind_owners(self, kind: str) -> list[Plugin]:
        """Return the plugins that declare `kind`, whose code its components build on."""
        return [each.plugin for each in self._loaded if kind in each.kinds]

    def list_components(self, kind: str) -> list[RegisteredComponent]:
        return sorted((c for c in self.components if c.kind == kind), key=lambda c: c.name)

    def find_component(self, kind: str, name: str) -> RegisteredComponent:
        """Return the component that `use = name` selects. Raise InputError unless it is unique."""
        matches = [c for c in self.list_components(kind) if c.name.lower() == name.lower()]
        if len(matches) > 1:
            plugins = " and ".join(str(component.plugin) for component in matches)
            raise InputError(f'the {kind} "{name}" comes from plugins {plugins}. Keep only one.')
        if not matches:
            raise InputError(f'no {kind} "{name}" is installed. {self._suggest_fix(kind, name)}')
        return matches[0]

    def get_component_name(self, options: object) -> str:
        """Return the name under which the class of `options` is registered."""
        return next(c.name for c in self.components if c.options is type(options))

    def _suggest_fix(self, kind: str, name: str) -> str:
        if plugin_name := read_shipped_components().get(kind, {}).get(name):
            suggestion = format_install_hint(plugin_name)
        else:
            suggestion = format_suggestion(name, {c.name for c in self.list_components(kind)})
        causes = (f"(Or it is missing because {error})" for error in self.load_errors)
        return " ".join([suggestion, *causes])


def list_components(kind: str) -> dict[str, type]:
    """Return the options classes of the installed components of `kind`, by name."""
    return {component.name: component.options for component in Registry().list_components(kind)}


def _load_plugin(plugin: Plugin, load_hooks: Callable[[], object]) -> _PluginContributions:
    # With its own manager, a plugin can neither shadow nor break another.
    manager = pluggy.PluginManager("dlx")
    manager.add_hookspecs(hookspecs)
    try:
        manager.register(load_hooks(), plugin.name)
        manager.check_pending()
        hook = manager.hook
        return _PluginContributions(
            plugin=plugin,
            kinds={k: v for result in hook.dlx_component_kinds() for k, v in result.items()},
            components=_collect_components(manager, plugin),
            commands=[(command, plugin) for result in hook.dlx_commands() for command in result],
            spec_tables={k: v for result in hook.dlx_spec_tables() for k, v in result.items()},
        )
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return _PluginContributions(
            plugin=plugin, load_error=f"plugin {plugin} failed to load: {cause}"
        )


def _collect_components(manager: pluggy.PluginManager, plugin: Plugin) -> list[RegisteredComponent]:
    groups = [group for result in manager.hook.dlx_components() for group in result.items()]
    for kind, (hook_name, _) in CORE_KINDS.items():
        groups += [(kind, result) for result in getattr(manager.hook, hook_name)()]
    components = [
        RegisteredComponent(kind, name, options, plugin)
        for kind, classes in groups
        for name, options in classes.items()
    ]
    for component in components:
        if not (attrs.has(component.options) and hasattr(component.options, "build")):
            raise TypeError(f'"{component.name}" is not an attrs class with a build method')
    return components


@functools.cache
def _load_installed_plugins() -> list[_PluginContributions]:
    # Reading metadata is slow and the bundle has many entry points, so group them first.
    by_distribution: dict[metadata.Distribution, list[metadata.EntryPoint]] = {}
    for entry_point in metadata.entry_points(group="dlx"):
        if entry_point.dist is not None:
            by_distribution.setdefault(entry_point.dist, []).append(entry_point)
    plugins = []
    for distribution, entry_points in by_distribution.items():
        fields = distribution.metadata
        plugins += [(Plugin(e.name, fields["Name"], fields["Version"]), e) for e in entry_points]
    plugins.sort(key=lambda pair: str(pair[0]))
    return [_load_plugin(plugin, entry_point.load) for plugin, entry_point in plugins]


def read_shipped_components() -> dict[str, dict[str, str]]:
    """Return the plugin of each shipped component by kind and name, for install hints only."""
    return tomllib.loads((resources.files("dlx") / "shipped.toml").read_text(encoding="utf-8"))
