"""Loading an agent from a run directory, a domain directory or a table file."""

import logging
import os
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

import dlx
from dlx_chat.agent import Agent
from dlx_chat.plugin import RuleBasedNluOptions, TemplateNlgOptions
from dlx_chat.sources import open_source
from dlx_dialogue import DeployableSimulator, NlgOptions, NluOptions

_logger = logging.getLogger(__name__)


@attrs.frozen(kw_only=True)
class ChatOptions:
    """The overrides that configure the agent and are not part of the run's spec."""

    understanding: NluOptions = dlx.component("understanding", RuleBasedNluOptions(), "The NLU.")
    wording: NlgOptions = dlx.component("wording", TemplateNlgOptions(), "The NLG.")


def load(
    run: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    plugins: Iterable[object] = (),
) -> Agent:
    """Load a policy and its domain as an agent, as `dlx chat` does.

    Args:
        run: a run directory, or else a domain directory or a table file for the pretrained policy.
        overrides: values by dotted key, for the run's spec or for `understanding` and `wording`.
        plugins: as for `dlx.load_spec`.

    Raises:
        dlx.InputError: `run` or an override is invalid, or the simulator is not deployable.
    """
    plugins = tuple(plugins)
    chat_overrides: dict[str, Any] = {}
    spec_overrides: dict[str, Any] = {}
    for key, value in (overrides or {}).items():
        is_chat_key = key.partition(".")[0] in attrs.fields_dict(ChatOptions)
        (chat_overrides if is_chat_key else spec_overrides)[key] = value
    raw_options = dlx.RawSpec(None).merge_overrides(chat_overrides)
    options = dlx.structure_options(ChatOptions, raw_options, plugins=plugins)

    with open_source(run) as source:
        spec_overrides = source.overrides | spec_overrides
        policy = dlx.load_policy(source.run_directory, spec_overrides, plugins=plugins)
    simulator = policy.simulator
    if not isinstance(simulator, DeployableSimulator):
        raise dlx.InputError(
            f"the simulator of {run} has no dialogue state tracker for a real user. Train with a "
            'simulator that implements DeployableSimulator, such as simulator.use = "agenda".'
        )
    # The NLG is built first, so that an invalid template is reported before names are indexed.
    nlg = options.wording.build(simulator.domain)
    nlu = options.understanding.build(simulator.domain)
    agent = Agent(nlu=nlu, simulator=simulator, policy=policy, nlg=nlg)
    for note in source.notes:
        _logger.warning("note: %s: %s", run, note)
    return agent
