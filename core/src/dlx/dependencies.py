"""Checks for optional libraries and for other plugins, with the command that installs them."""

import importlib.metadata
import importlib.util
import shlex

from dlx.errors import InputError


def require_extra(module_name: str, extra: str) -> None:
    """Raise InputError unless an optional library is installed.

    Args:
        module_name: the library's top-level module.
        extra: the dlx extra that installs it.
    """
    if importlib.util.find_spec(module_name) is None:
        libraries = shlex.join(_list_extra_libraries(extra) or [module_name])
        raise InputError(
            f"{module_name} is not installed. Install it: pip install {libraries}, "
            f"or from the dlx checkout, pip install '.[{extra}]'"
        )


def _list_extra_libraries(extra: str) -> list[str]:
    """Return the libraries of `extra` in the bundle. A core installed alone lists none."""
    return [
        requirement.partition(";")[0].partition(">=")[0]
        for requirement in importlib.metadata.requires("dlx-core") or []
        if requirement.endswith(f"; extra == '{extra}'")
    ]


def require_plugin(name: str) -> None:
    """Raise InputError unless one of dlx's own plugins is installed.

    No package index has our plugins, so one cannot list another in its `dependencies`.

    Args:
        name: the plugin's directory under `plugins/`, such as "networks".
    """
    if importlib.util.find_spec(f"dlx_{name.replace('-', '_')}") is None:
        raise InputError(f'the plugin "{name}" is required. {format_install_hint(name)}')


def format_install_hint(plugin_name: str) -> str:
    return f"Install it from the dlx checkout: pip install ./plugins/{plugin_name}"
