"""Static checks of what each distribution contains, imports and declares."""

import ast
import functools
import re
import runpy
import sys
import tomllib
from importlib import metadata

import pytest

import dlx
from docs import api_reference
from support import ROOT

CORE = ROOT / "core"
PLUGINS = sorted(file.parent for file in ROOT.glob("plugins/*/pyproject.toml"))
EXAMPLE = ROOT / "examples/plugin"
# The modules whose public names the API reference lists.
PUBLIC_MODULES = {directive[3] for directive in api_reference.find_directives()}
# A plugin may import these two, which import no plugin, and the plugins that it extends.
FOUNDATION_PACKAGES = {"dlx_dialogue", "dlx_networks"}
EXTENDED_PACKAGES = {
    "dlx_categorical": ["dlx_dqn"],
    "dlx_chat": ["dlx_catalogue"],
    "dlx_double": ["dlx_dqn"],
    "dlx_example": ["dlx_dqn"],
    "dlx_multiwoz": ["dlx_agenda"],
    "dlx_n_step": ["dlx_dqn"],
    "dlx_offline": ["dlx_dqn"],
    "dlx_quantile": ["dlx_dqn"],
    "dlx_serve": ["dlx_chat", "dlx_offline", "dlx_safe_transfer"],
    "dlx_slotnet": ["dlx_agenda"],
}


def parametrize_projects(projects):
    return pytest.mark.parametrize("project", projects, ids=lambda project: project.name)


def read_pyproject(project):
    return tomllib.loads((project / "pyproject.toml").read_text(encoding="utf-8"))


def find_package(project):
    (package,) = (file.parent for file in project.glob("src/*/__init__.py"))
    return package


@functools.cache
def list_references(project):
    """Return the syntax nodes of the project's imports, and of its uses of `dlx.NAME`."""
    trees = (ast.parse(file.read_bytes()) for file in find_package(project).rglob("*.py"))
    nodes = (node for tree in trees for node in ast.walk(tree))
    return [node for node in nodes if is_reference(node)]


def is_reference(node):
    match node:
        case ast.Attribute(ast.Name("dlx") | ast.Attribute(ast.Name("dlx"), "storage")):
            return True
    return isinstance(node, ast.Import | ast.ImportFrom)


def find_imports(project):
    """Return the dotted names that the project imports, including inside functions."""
    names = set()
    for node in list_references(project):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def find_plugin_imports(project):
    """Return the dotted names that the project imports from other plugins."""
    own_prefix = f"{find_package(project).name}."
    imports = (name for name in find_imports(project) if name.startswith("dlx_"))
    return {name for name in imports if not f"{name}.".startswith(own_prefix)}


def get_top_level_names(names):
    return {name.partition(".")[0] for name in names}


def parse_distribution_name(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


@pytest.fixture(scope="module")
def distributions_by_module():
    return metadata.packages_distributions()


def test_bundle_lists_core_and_every_plugin():
    listed = read_pyproject(ROOT)["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]

    assert [file.parent for file in sorted(ROOT.glob("plugins/*/src"))] == PLUGINS
    assert sorted(ROOT / path for path in listed) == list(map(find_package, [CORE, *PLUGINS]))


def test_install_hint_table_is_up_to_date():
    generator = runpy.run_path(str(ROOT / "tests/packaging/shipped_components.py"))

    assert generator["TABLE_FILE"].read_text(encoding="utf-8") == generator["format_table"]()


@parametrize_projects(PLUGINS)
def test_distribution_and_package_names_match_plugin_directory(project):
    table, package = read_pyproject(project)["project"], find_package(project).name

    assert table["name"] == f"dlx-{project.name}" == parse_distribution_name(package)
    assert get_top_level_names(table["entry-points"]["dlx"].values()) == {package}


@parametrize_projects([CORE, ROOT / "plugins/dialogue"])
def test_core_and_dialogue_import_neither_torch_nor_numba(project):
    imported = get_top_level_names(find_imports(project))

    assert "attrs" in imported
    assert imported.isdisjoint({"torch", "numba"})


@parametrize_projects([CORE, *PLUGINS, EXAMPLE])
def test_imports_follow_dependency_direction(project):
    package = find_package(project).name
    is_foundation = package in {"dlx", *FOUNDATION_PACKAGES}
    allowed = (
        set() if is_foundation else {*FOUNDATION_PACKAGES, *EXTENDED_PACKAGES.get(package, ())}
    )

    assert get_top_level_names(find_plugin_imports(project)) <= allowed


@parametrize_projects([*PLUGINS, EXAMPLE])
def test_plugin_imports_only_documented_names_of_other_plugins(project):
    packages = api_reference.load_packages()
    for name in find_plugin_imports(project):
        module, _, member = name.rpartition(".")
        if name not in PUBLIC_MODULES:
            assert module in PUBLIC_MODULES, name
            assert member in api_reference.list_public_names(packages[module]), name


@parametrize_projects([*PLUGINS, EXAMPLE])
def test_plugin_uses_only_public_core_api(project):
    used = {name for name in find_imports(project) if name.startswith("dlx.")}
    attributes = (node for node in list_references(project) if isinstance(node, ast.Attribute))
    used |= set(map(ast.unparse, attributes))
    public = {f"dlx.{name}" for name in (*dlx.__all__, "cli.overrides_option")}
    public |= {f"dlx.storage.{name}" for name in dlx.storage.__all__}

    assert used <= public


@parametrize_projects([CORE, *PLUGINS])
def test_every_imported_library_is_declared(project, distributions_by_module):
    table = read_pyproject(project)["project"]
    requirements = table["dependencies"] + read_pyproject(CORE)["project"]["dependencies"]
    # The core's extras are for development, and do not count.
    for extra in table.get("optional-dependencies", {}).values() if project != CORE else ():
        requirements += extra
    declared = set(map(parse_distribution_name, requirements))

    for module in get_top_level_names(find_imports(project)) - sys.stdlib_module_names:
        if module.partition("_")[0] != "dlx":
            providers = distributions_by_module.get(module, [module])
            assert declared & set(map(parse_distribution_name, providers)), module


@parametrize_projects([*PLUGINS, EXAMPLE])
def test_plugin_requires_no_dlx_distribution_except_core(project):
    # pip would look up any other dlx name in an index, where it may belong to a third party.
    table = read_pyproject(project)["project"]
    groups = [table["dependencies"], *table.get("optional-dependencies", {}).values()]
    required = {parse_distribution_name(requirement) for group in groups for requirement in group}

    assert {name for name in required if name.partition("-")[0] == "dlx"} == {"dlx-core"}
