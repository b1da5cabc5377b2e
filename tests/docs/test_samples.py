"""The manual's commands agree with the command line, and its code blocks parse."""

import ast
import itertools
import json
import re
import shlex
import tomllib
from pathlib import Path

import click
import pytest
from docs.pages import execute_samples, list_code_blocks, list_inline_tokens, parametrize_pages

import dlx
from benchmarks.__main__ import BENCHMARK_MODULES
from dlx.cli import main
from support import ROOT, invoke_cli

PARSERS = {"json": json.loads, "python": ast.parse, "toml": tomllib.loads}
PROGRAMS = {"dlx", "tests.benchmarks"}
# Values that stand for a user's files, or for the output of an earlier command.
PLACEHOLDER = re.compile(r"[A-Z_]+|ConvLab-3|(runs|domains)/.+|.+\.jsonl")
REPOSITORY_PATH = re.compile(r"(core|docs|examples|plugins|specs|tests)/[a-z0-9_./-]*")


@pytest.fixture(autouse=True)
def use_repository_root(monkeypatch):
    monkeypatch.chdir(ROOT)


def split_commands(script):
    """Yield the words of each simple command, from the name of one of PROGRAMS onwards."""
    for line in script.replace("\\\n", " ").splitlines():
        if not any(program in line for program in PROGRAMS):
            continue
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for _, group in itertools.groupby(lexer, key=lambda word: not word.strip("&|;<>()")):
            words = list(itertools.dropwhile(re.compile(r"\w+=|python3?$|-m$").match, group))
            if words and Path(words[0]).name in PROGRAMS:
                yield [Path(words[0]).name, *words[1:]]


def resolve_subcommand(arguments):
    command = main
    while isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        _, command, arguments = command.resolve_command(click.Context(command), arguments)
    return command, arguments


def validate_spec(source, overrides, plugins):
    """Raise for each problem of a spec, except that a placeholder names no file."""
    values = [str(value) for _, value in dlx.flatten_mapping(overrides)]
    placeholders = [value for value in values if PLACEHOLDER.fullmatch(value)]
    raw_spec = dlx.read_raw_spec(source).merge_overrides(overrides)
    if "sweep" in raw_spec.table:
        return  # Planning a sweep loads each of its trials, which is slow.
    try:
        dlx.load_spec(raw_spec, plugins=plugins)
    except dlx.SpecError as error:
        if not all(any(name in each.message for name in placeholders) for each in error.problems):
            raise


def validate_command(program, *arguments, is_complete, plugins=()):
    """Raise if the command is invalid. One in running text may omit arguments and values."""
    if program == "tests.benchmarks":
        names = {name for name in arguments if not PLACEHOLDER.fullmatch(name)}
        assert names <= {*BENCHMARK_MODULES, "all", "--help"}
        return
    command, arguments = resolve_subcommand(list(arguments))
    if not is_complete or "--help" in arguments:
        flags = {name for each in command.get_params(click.Context(main)) for name in each.opts}
        assert {word for word in arguments if word.startswith("--")} <= flags
        return
    parameters = command.make_context(command.name, arguments).params
    if "spec" in parameters and not PLACEHOLDER.fullmatch(str(parameters["spec"])):
        validate_spec(parameters["spec"], parameters["overrides"], plugins)


@parametrize_pages
def test_code_blocks_parse(page):
    for language, parse in PARSERS.items():
        for block in list_code_blocks(page, language):
            parse(block)


@parametrize_pages
def test_commands_are_valid(page, subtests):
    scripts = [(block, True) for block in list_code_blocks(page, "sh")]
    scripts += [(token.content, False) for token in list_inline_tokens(page, "code_inline")]
    plugins = execute_samples(page, "@dlx.hookimpl")
    for script, is_complete in scripts:
        for words in split_commands(script):
            with subtests.test(shlex.join(words)):
                validate_command(*words, is_complete=is_complete, plugins=plugins)


@parametrize_pages
def test_complete_specs_are_valid(page, tmp_path):
    (tmp_path / "specs").symlink_to(ROOT / "specs")
    for block in list_code_blocks(page, "toml"):
        if tomllib.loads(block).keys() & {"extends", "simulator", "sweep"}:
            (tmp_path / "spec.toml").write_text(block, encoding="utf-8")
            result = invoke_cli("check", tmp_path / "spec.toml")
            assert result.exit_code == 0, block + result.output


@parametrize_pages
def test_repository_paths_exist(page):
    texts = list_code_blocks(page, "sh")
    texts += [token.content for token in list_inline_tokens(page, "code_inline")]
    paths = filter(REPOSITORY_PATH.fullmatch, " ".join(texts).split())

    assert [path for path in paths if not Path(path).exists()] == []


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("cd x && .venv/bin/dlx train dqn_lap", "No such command"),
        ("A=1 dlx domain new a.csv \\\n --output b &", "No such option"),
        ("dlx run specs/absent.toml", "cannot read"),
        ("dlx run dqn_lap --set policy.start_from=runs/a --set run.sead=1 # text", "run.sead"),
    ],
)
def test_invalid_commands_are_detected(script, message):
    (words,) = split_commands(script)

    with pytest.raises((click.UsageError, dlx.InputError), match=message):
        validate_command(*words, is_complete=True)
