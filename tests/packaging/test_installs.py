"""Installing dlx in fresh venvs, and running it outside the checkout. Nothing is downloaded."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import urllib.request
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from support import ROOT, TINY_RAINBOW_OVERRIDES, format_set_flags

SOURCES = ["core", "plugins", "examples", "specs", ":(glob)*"]  # The last is the top-level files.
OFFLINE = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
    "GIT_CONFIG_GLOBAL": os.devnull,
    "PYTHONPATH": "",
    "PYTHONDONTWRITEBYTECODE": "",  # pip compiles nothing, so commands cache what they import.
    "NUMBA_DISABLE_JIT": "1",  # Each installation would otherwise recompile the simulator.
}
PROCESS_OPTIONS = {
    "env": ENVIRONMENT,
    "stdout": subprocess.PIPE,
    "stderr": subprocess.STDOUT,
    "text": True,
}
UTTERANCE = "What is the phone number of Elder Water?"
JSON_HEADERS = {"Content-Type": "application/json"}
SHORT_RUN = {
    "simulator.domain": "cr",
    "policy.batch_size": 16,
    "policy.warm_up": 20,
    "run": {"iterations": 1, "train_dialogues": 10, "test_dialogues": 5, "parallel": 5},
}
TINY_RAINBOW = TINY_RAINBOW_OVERRIDES | SHORT_RUN
TINY_DQN = SHORT_RUN | {"policy.network.hidden": [16]}
# Runs the command lines in a JSON list. They share a process, which imports torch only once.
DRIVER = """
import json, sys
from dlx.cli import main
for arguments in json.loads(sys.argv[1]):
    if status := main(arguments, standalone_mode=False):
        sys.exit(status)
"""


def run_command(*command, cwd, status=0):
    process = subprocess.run(list(map(str, command)), cwd=cwd, timeout=600, **PROCESS_OPTIONS)
    assert process.returncode == status, process.stdout
    return process.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Create a repository of the files that git would track, even outside a git checkout."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    copy = tmp_path_factory.mktemp("repository")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run_command(*git, "init", cwd=copy)
    run_command(*git, f"--git-dir={copy}/.git", "--work-tree=.", "add", *SOURCES, cwd=ROOT)
    run_command(*git, "commit", "--message=copy", cwd=copy)
    run_command(*git, "checkout-index", "--all", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """Link this interpreter's libraries, except dlx. Python reads no .pth file from the links."""
    links = tmp_path_factory.mktemp("libraries")
    for site_directory in (Path(entry) for entry in sys.path if entry.endswith("-packages")):
        for entry in site_directory.glob("*"):
            if not (entry.name.startswith("dlx") or (links / entry.name).exists()):
                (links / entry.name).symlink_to(entry)
    return links


class Installation:
    def __init__(self, directory, libraries):
        venv.create(directory / "venv", symlinks=True)
        self.directory = directory
        paths = sysconfig.get_paths(
            "venv", vars=dict.fromkeys(["base", "platbase"], directory / "venv")
        )
        self.scripts = Path(paths["scripts"])
        self.packages = Path(paths["purelib"])
        (self.packages / "libraries.pth").write_text(f"{libraries}\n")
        assert "No module named dlx" in self.run_program("python", "-m", "dlx", status=1)

    def run_program(self, program, *arguments, status=0):
        return run_command(self.scripts / program, *arguments, cwd=self.directory, status=status)

    def install_packages(self, *sources):
        self.run_program("python", "-m", "pip", "install", "--no-compile", *OFFLINE, *sources)

    def format_driver_command(self, *commands):
        return [self.scripts / "python", "-c", DRIVER, json.dumps(commands, default=str)]

    def install_example_plugin(self, repository):
        """Install the third-party plugin, and return the arguments that train its spec."""
        example = repository / "examples/plugin"
        assert '"boltzmann"' in self.run_program("dlx", "check", example / "spec.toml", status=2)
        self.install_packages(example)
        return format_run_arguments(example / "spec.toml", TINY_DQN, "example")

    def assert_trained(self, run_name, *component_names):
        metrics = json.loads((self.directory / run_name / "metrics.jsonl").read_text())
        assert (metrics["train"]["dialogues"], metrics["test"]["dialogues"]) == (10, 5)
        assert metrics["recorded"]["policy/loss"] > 0
        resolved_spec = (self.directory / run_name / "spec.toml").read_text()
        assert [name for name in component_names if f'"{name}"' not in resolved_spec] == []


def format_run_arguments(spec, overrides, run_name):
    return ["run", spec, *format_set_flags(overrides), "--out", run_name]


def post_json(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), JSON_HEADERS)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(request, timeout=60) as response:
        return json.load(response)


@pytest.fixture
def installation(tmp_path, libraries):
    return Installation(tmp_path, libraries)


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run_command(sys.executable, "-m", "pip", "wheel", *OFFLINE, repository, cwd=directory)
    (built,) = directory.glob("dlx_core-*+all-py3-none-any.whl")
    return built


def test_wheel_contains_exactly_the_package_files(wheel):
    expected = {
        file.relative_to(source).as_posix()
        for source in [ROOT / "core/src", *ROOT.glob("plugins/*/src")]
        for file in source.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts and file.name[0] != "."
    }
    specs = (file for file in (ROOT / "specs").rglob("*") if file.is_file())
    expected |= {f"dlx/{file.relative_to(ROOT).as_posix()}" for file in specs}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_test_extra_of_wheel_includes_the_plugins_extras(wheel):
    (distribution,) = metadata.distributions(path=[str(wheel)])
    requirements = list(map(Requirement, distribution.requires))

    def list_libraries(extra):
        return {r.name for r in requirements if not r.marker or r.marker.evaluate({"extra": extra})}

    assert "dlx-core" not in list_libraries("test")
    assert {"torch", "pytest"} < list_libraries("test")
    for extra in ("serve", "gym", "dask", "tensorboard"):
        assert list_libraries("") < list_libraries(extra) < list_libraries("test")


def test_wheel_trains_chats_serves_and_loads_third_party_plugin(installation, wheel, repository):
    installation.install_packages(wheel)
    (installation.directory / "input.txt").write_text(f"{UTTERANCE}\n")
    table = repository / "examples/catalogue/campsites.csv"
    command = installation.format_driver_command(
        format_run_arguments("rainbow_lap", TINY_RAINBOW, "rainbow"),
        installation.install_example_plugin(repository),
        ["chat", table],
        ["serve", table, "--port", "0"],
    )

    output = ""
    with (
        (installation.directory / "input.txt").open() as stdin,
        subprocess.Popen(
            command, cwd=installation.directory, stdin=stdin, **PROCESS_OPTIONS
        ) as process,
    ):
        try:
            while not (url := re.search(r"http://127\.0\.0\.1:\d+", output)):
                line = process.stdout.readline()
                assert line, output
                output += line
            conversation_id = post_json(f"{url[0]}/conversations", {})["id"]
            message = {"text": UTTERANCE}
            reply = post_json(f"{url[0]}/conversations/{conversation_id}/messages", message)
        finally:
            process.kill()

    assert "failed to load" not in output
    installation.assert_trained("rainbow", "quantile")
    installation.assert_trained("example", "boltzmann", "expectile")
    assert "01632 960112" in output
    assert "01632 960112" in reply["text"]


def test_git_url_installs_the_files_of_the_wheel(installation, wheel, repository):
    installation.install_packages(f"git+{repository.as_uri()}")

    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/RECORD")]
        files = {name: (installation.packages / name).read_bytes() for name in names}
        assert [name for name in names if files[name] != archive.read(name)] == []
    assert "rainbow_lap is valid" in installation.run_program("dlx", "check", "rainbow_lap")


def test_minimal_installation_runs_dqn_and_names_missing_plugins(installation, repository):
    projects = ["core", "plugins/basics", "plugins/agenda", "plugins/dqn"]
    installation.install_packages(*(repository / project for project in projects))
    output = installation.run_program("dlx", "run", repository / "specs/dqn_lap.toml", status=2)
    assert "pip install ./plugins/dialogue" in output
    assert "pip install ./plugins/networks" in output
    installation.install_packages(repository / "plugins/dialogue", repository / "plugins/networks")
    output = installation.run_program("dlx", "run", repository / "specs/rainbow_lap.toml", status=2)
    assert "has 4 problems" in output
    for missing in ("double", "dueling", "prioritized", "quantile"):
        assert f"pip install ./plugins/{missing}" in output
    command = installation.format_driver_command(
        format_run_arguments("dqn_lap", TINY_DQN, "dqn"),
        installation.install_example_plugin(repository),
    )

    assert "failed to load" not in run_command(*command, cwd=installation.directory)
    installation.assert_trained("dqn", "scalar")
    installation.assert_trained("example", "boltzmann", "expectile")


def test_python_api_example_runs(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    # Under runpy, the first import of torch warns about a module without a loader.
    module_spec = importlib.util.spec_from_file_location("example", ROOT / "examples/python_api.py")
    example = importlib.util.module_from_spec(module_spec)
    module_spec.loader.exec_module(example)

    assert example.result.test["success"] > example.noisy.test["success"] > 0.3
    assert "system  hello()" in capsys.readouterr().out
