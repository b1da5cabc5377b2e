# mypy: disable-error-code="empty-body"
"""The hooks through which a plugin extends dlx.

Each is called once, when plugins are loaded, in no defined order. Components are returned as a
dictionary from the name that a spec's `use` takes to a `dlx.Options` class.
"""

from collections.abc import Callable, Mapping, Sequence

import click
import pluggy

lazy from dlx.spec.merge import RawSpec

hookspec = pluggy.HookspecMarker("dlx")
hookimpl = pluggy.HookimplMarker("dlx")
"""The decorator that marks a plugin's implementation of a hook."""


@hookspec
def dlx_simulators() -> Mapping[str, type]:
    """Return options classes that build a `dlx.Simulator`, for `[simulator]`."""


@hookspec
def dlx_state_encoders() -> Mapping[str, type]:
    """Return options classes that build a `dlx.Encoder`, for `[encoder]`."""


@hookspec
def dlx_policies() -> Mapping[str, type]:
    """Return options classes that build a `dlx.Policy`, for `[policy]`."""


@hookspec
def dlx_replay_buffers() -> Mapping[str, type]:
    """Return options classes that build a `dlx.Replay`, for `[replay]`."""


@hookspec
def dlx_action_selectors() -> Mapping[str, type]:
    """Return options classes that build a `dlx.Selector`, for `[selector]`."""


@hookspec
def dlx_experience_sources() -> Mapping[str, type]:
    """Return options classes that build a `dlx.ExperienceSource`, for `[experience]`."""


@hookspec
def dlx_observers() -> Mapping[str, type]:
    """Return options classes that build a `dlx.Observer`, for `[[observers]]`."""


@hookspec
def dlx_component_kinds() -> Mapping[str, str]:
    """Return new component kinds, each with one line of help, for use in `dlx.component`."""


@hookspec
def dlx_components() -> Mapping[str, Mapping[str, type]]:
    """Return options classes by kind. They are unused until a plugin declares their kind."""


@hookspec
def dlx_commands() -> Sequence[click.Command]:
    """Return additional subcommands of `dlx`."""


@hookspec
def dlx_spec_tables() -> Mapping[str, Callable[[RawSpec], str]]:
    """Return top-level tables that mark a spec as input of the plugin's command of that name.

    Each maps to a function for `dlx check`, which describes the spec or raises `InputError`.
    """
