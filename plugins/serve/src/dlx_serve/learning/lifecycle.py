"""Starting and stopping learning beside a server."""

import contextlib
import logging
import multiprocessing
import threading
from collections.abc import Iterator

import numpy as np

import dlx
import dlx_chat
from dlx_serve.deployment import Deployment
from dlx_serve.learning.options import LearningConfig
from dlx_serve.learning.output_directory import OutputDirectory
from dlx_serve.learning.selector import SafeSelector
from dlx_serve.learning.trainer import run_training_process
from dlx_serve.store import Store

POLL_INTERVAL_SECONDS = 1

logger = logging.getLogger(__name__)


def enable_exploration(
    deployment: Deployment, config: LearningConfig, seed: int | None = None
) -> None:
    """Validate `config`, and give a `SafeSelector` to the current agent and each reloaded one.

    Args:
        deployment: provides the agents.
        config: the source and the settings.
        seed: of the selectors' generator. By default it is random.
    """
    if not deployment.agent.policy.action_space.is_masked:
        raise dlx.InputError(
            f"the policy of {config.source} has actions that a learner lacks, so --learn cannot "
            'use it. Deploy a policy that keeps to the masks, such as "handcrafted-summary".'
        )
    options, directory = config.load_options(), OutputDirectory(config.output_directory)
    with config.open_spec() as (source_directory, _):
        directory.initialize(source_directory)
    rng = np.random.default_rng(seed)

    def install_selector(agent: dlx_chat.Agent) -> None:
        agent.selector = SafeSelector(agent, options, directory, rng)
        load_latest_policy(agent)

    deployment.add_agent_hook(install_selector)


def load_latest_policy(agent: dlx_chat.Agent) -> None:
    """Make the selector that `enable_exploration` gave to `agent` use the latest policy."""
    assert isinstance(agent.selector, SafeSelector)
    agent.selector.load_latest_policy()


@contextlib.contextmanager
def run_learning(deployment: Deployment, config: LearningConfig, store: Store) -> Iterator[None]:
    """Explore, train in a child process, and deploy each new policy from a thread.

    Args:
        deployment: provides the agents.
        config: the source and the settings.
        store: the conversations in `config.database`.
    """
    OutputDirectory(config.output_directory).validate_database(store)
    enable_exploration(deployment, config)
    process = multiprocessing.get_context("spawn").Process(
        target=run_training_process, args=(config,), daemon=True
    )
    is_stopping = threading.Event()

    def watch_policies() -> None:
        was_training = True
        while not is_stopping.wait(POLL_INTERVAL_SECONDS):
            load_latest_policy(deployment.agent)
            if was_training and not (was_training := process.is_alive()):
                message = "warning: training ended with exit code %s. Restart the server to resume."
                logger.warning(message, process.exitcode)

    watcher = threading.Thread(target=watch_policies)
    process.start()
    watcher.start()
    try:
        yield
    finally:
        is_stopping.set()
        watcher.join()
        process.kill()  # An unfinished run is only in the staging directory.
        process.join()
