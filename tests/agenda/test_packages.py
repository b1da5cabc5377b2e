"""The dependencies between the simulator's packages, and the cache key of compiled code."""

import importlib
import json

import pytest

from dlx_agenda.common import jit
from support import spawn_python, wait_for_process

LIST_IMPORTS = """
import importlib, json, pkgutil, sys
package = importlib.import_module(sys.argv[1])
for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
    importlib.import_module(module.name)
print(json.dumps([name.split(".")[1] for name in sys.modules if name.startswith("dlx_agenda.")]))
"""


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("system", {"user", "channel"}),
        ("user", {"system", "channel"}),
        ("channel", {"system", "user"}),
        ("common", {"system", "user", "channel"}),
    ],
)
def test_package_does_not_import_its_siblings_transitively(package, forbidden):
    status, output = wait_for_process(spawn_python("-c", LIST_IMPORTS, f"dlx_agenda.{package}"))

    assert status == 0, output
    imported = set(json.loads(output))
    assert {package, "common"} <= imported
    assert not imported & forbidden


def compute_cache_name(*dependencies):
    """Return the name under which numba caches an entry point with `dependencies`."""

    def return_zero():
        return 0

    jit._compute_cache_key.cache_clear()
    return jit.jit_entry_point(*dependencies)(return_zero).__qualname__


def test_cache_key_changes_with_source_file_in_subpackage(tmp_path, monkeypatch):
    source = tmp_path / "cache_key_fixture/nested/rules.py"
    source.parent.mkdir(parents=True)
    source.write_text("LIMIT = 1\n")
    (tmp_path / "cache_key_fixture/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    package = importlib.import_module("cache_key_fixture")
    original = compute_cache_name(package)
    assert compute_cache_name(package) == original

    source.write_text("LIMIT = 2\n")

    assert compute_cache_name(package) != original


@pytest.mark.parametrize("limit", ["MAX_SLOTS", "MAX_HYPOTHESES"])
def test_cache_key_changes_with_record_size_limit(limit, monkeypatch, request):
    request.addfinalizer(jit._compute_cache_key.cache_clear)
    original = compute_cache_name()

    monkeypatch.setattr(jit, limit, getattr(jit, limit) + 1)

    assert compute_cache_name() != original
