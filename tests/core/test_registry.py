import subprocess
import sys

import attrs
import pytest

import dlx
from dlx.registry import Registry
from support import (
    HANDCRAFTED,
    RAINBOW,
    install_fake_distribution,
    invoke_cli,
    spawn_cli,
    wait_for_process,
)


def test_plugin_load_error_is_reported_without_affecting_other_plugins(tmp_path):
    env = install_fake_distribution(tmp_path, "faulty", "import no_such_module")

    status, output = wait_for_process(spawn_cli("check", HANDCRAFTED, env=env))

    assert status == 0
    assert 'plugin "faulty" (faulty 1.0) failed to load: ModuleNotFoundError' in output
    assert "Traceback" not in output


def test_plugin_adds_command(tmp_path):
    source = """
import click, dlx
@dlx.hookimpl
def dlx_commands():
    return [click.Command("greet", callback=lambda: print("hello"))]
"""
    assert wait_for_process(
        spawn_cli("greet", env=install_fake_distribution(tmp_path, "greeter", source))
    ) == (0, "hello\n")


def test_unknown_hook_is_a_load_error():
    class MisspeltHookPlugin:
        @dlx.hookimpl
        def dlx_policys(self):
            return {}

    (load_error,) = Registry([MisspeltHookPlugin()]).load_errors

    assert "dlx_policys" in load_error


def test_duplicate_component_name_reports_both_plugins():
    @attrs.frozen
    class DuplicateGreedy:
        def build(self, context):
            return dlx.best_legal

    class ConflictingPlugin:
        @dlx.hookimpl
        def dlx_action_selectors(self):
            return {"greedy": DuplicateGreedy}

    with pytest.raises(dlx.SpecError, match=r'"basics".* and "ConflictingPlugin"'):
        dlx.load_spec(HANDCRAFTED, plugins=[ConflictingPlugin()])
    assert dlx.load_spec(RAINBOW, plugins=[ConflictingPlugin()]).selector.start == 0.3


def test_missing_required_plugin_is_reported_with_install_command(tmp_path):
    env = install_fake_distribution(tmp_path, "addon", 'import dlx; dlx.require_plugin("no-such")')

    status, output = wait_for_process(spawn_cli("check", HANDCRAFTED, env=env))

    assert status == 0
    assert 'failed to load: the plugin "no-such" is required' in output
    assert "pip install ./plugins/no-such" in output


def test_missing_library_is_reported_with_the_other_libraries_of_its_extra():
    with pytest.raises(
        dlx.InputError, match=r"pip install cachetools fastapi .*'psycopg\[binary\]'"
    ):
        dlx.require_extra("no_such_library", "serve")


def test_plugins_command_lists_options_defaults_and_help():
    output = invoke_cli("plugins").output

    assert "prioritized (plugin prioritized): " in output
    assert "alpha = 0.525" in output
    assert "Evaluation dialogues per iteration." in output


def test_load_spec_imports_no_heavy_library():
    script = f"import dlx, sys; dlx.load_spec({str(RAINBOW)!r}); print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert "dlx_dqn.plugin" in loaded
    assert not {"torch", "numba", "matplotlib", "scipy", "distributed"} & set(loaded)
