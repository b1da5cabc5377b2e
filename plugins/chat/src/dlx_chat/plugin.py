"""The `dlx chat` command, and the options of its default NLU and NLG."""

from pathlib import Path
from typing import Any

import attrs
import click

import dlx
from dlx.cli import overrides_option
lazy from dlx_chat.loader import load
lazy from dlx_chat.nlg.template_nlg import TemplateNlg
lazy from dlx_chat.nlu.rule_based import RuleBasedNlu
lazy from dlx_chat.terminal import run_chat_loop
lazy from dlx_dialogue import Domain, Nlg, Nlu


@attrs.frozen
class RuleBasedNluOptions:
    """Rule-based English NLU with fuzzy matching of the domain's slots, values and synonyms."""

    def build(self, domain: Domain) -> Nlu:
        return RuleBasedNlu(domain)


@attrs.frozen
class TemplateNlgOptions:
    """Template-based English NLG. A domain's [wording] table overrides the templates."""

    def build(self, domain: Domain) -> Nlg:
        return TemplateNlg(domain)


@click.command()
@click.argument("source", type=click.Path(path_type=Path))
@overrides_option
@click.option(
    "--explain", is_flag=True, help="Print NLU hypotheses, beliefs and action scores to stderr."
)
@click.option(
    "--log", type=click.Path(path_type=Path), metavar="FILE", help="Append to this dialogue log."
)
def chat(source: Path, overrides: dict[str, Any], explain: bool, log: Path | None) -> None:
    """Converse with SOURCE: a run directory, a domain directory or a table file.

    A domain directory or a table uses the pretrained policy.

    In a pipe, it prints a greeting and then one output line per input line.
    """
    run_chat_loop(load(source, overrides), explain=explain, log=log)


@dlx.hookimpl
def dlx_commands() -> list[click.Command]:
    return [chat]


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {
        "understanding": {"fuzzy": RuleBasedNluOptions},
        "wording": {"templates": TemplateNlgOptions},
    }
