"""Resolution of the DOMAIN argument of `dlx domain show`."""

from pathlib import Path

import dlx
from dlx_dialogue import Domain, DomainProvider, read_domain


def load_domain(name_or_path: str, data_directory: Path | None) -> Domain:
    """Load a domain, as the options `simulator.domain` and `simulator.data` do.

    Args:
        name_or_path: a built-in domain of an installed simulator, a domain directory, or a PyDial
            rules file.
        data_directory: the directory of a built-in domain's original data files, if any.
    """
    providers = _find_domain_providers()
    name = name_or_path.lower()
    if name in providers:
        return providers[name](domain=name, data=data_directory).load_domain()
    if not Path(name_or_path).exists():
        suggestion = dlx.format_suggestion(name_or_path, providers)
        raise dlx.InputError(
            f'"{name_or_path}" is not a file, a directory or a built-in domain. {suggestion}'
        )
    return read_domain(Path(name_or_path))


def _find_domain_providers() -> dict[str, type[DomainProvider]]:
    """Map each built-in domain name to the options class of the simulator that provides it."""
    return {
        name: options_class
        for options_class in dlx.list_components("simulator").values()
        if hasattr(options_class, "load_domain")
        for name in getattr(options_class, "builtin_domains", ())
    }
