"""dlx serve --learn: the results in docs/serve-learning.md.

Each seed's rewards are stored under runs/benchmarks, and a later invocation skips that seed.
"""

import contextlib
import http.client
import json
import shutil
import sys

import numpy as np

import dlx
from dlx_dialogue import deserialize_act, serialize_act
from dlx_serve.deployment import Deployment
from dlx_serve.learning.lifecycle import enable_exploration, load_latest_policy
from dlx_serve.learning.options import LearningConfig
from dlx_serve.learning.trainer import PolicyTrainer
from dlx_serve.store import Store

from .agenda_user import AgendaUsers
from .common import ROOT, SPECS, format_mean_interval, print_table

sys.path.append(str(ROOT / "tests"))
from serve.servers import serve_in_thread

OUTPUT_DIRECTORY = ROOT / "runs/benchmarks/serve_learning"
SPEC = SPECS / "slotnet_lap.toml"
EARLY_USERS, LATE_USERS = range(200), range(2000, 2500)
SEEDS, LONG_SEEDS = range(1, 21), range(1, 4)  # The settings were chosen on seeds from 100.
POLL_INTERVAL = 10  # in conversations


def get_user_seed(seed, user_index):
    return seed * 1_000_000 + user_index


def run_conversation(connection, users, user_seed):
    """Let a simulated user converse and give feedback over HTTP, and return the reward."""

    def post_json(path, body):
        connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return json.load(response)

    def send_acts(hypotheses):
        acts = [[serialize_act(act), confidence] for act, confidence in hypotheses]
        return deserialize_act(post_json(f"{path}/messages", {"acts": acts})["act"])

    path = f"/conversations/{post_json('/conversations', {})['id']}"
    reward, success = users.run_dialogue(user_seed, send_acts)
    post_json(f"{path}/feedback", {"success": success})
    return reward


def measure_learning_rewards(source, users, seed, conversation_count):
    """Return the reward of each conversation with a learning server.

    Training runs between conversations, so that results do not depend on the machine's speed.
    """
    directory = OUTPUT_DIRECTORY / str(seed)
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    config = LearningConfig(source, {}, directory / "out", str(directory / "conversations.db"))
    deployment, rewards = Deployment(source, {}), []
    enable_exploration(deployment, config, seed)
    with (
        serve_in_thread(deployment, config.database) as client,
        contextlib.closing(Store(config.database)) as store,
        contextlib.closing(http.client.HTTPConnection("127.0.0.1", client.base_url.port)) as link,
    ):
        trainer = PolicyTrainer(config, store)
        for index in range(conversation_count):
            if index % POLL_INTERVAL == 0 and trainer.train_if_due():
                load_latest_policy(deployment.agent)
                link.close()  # The server may have closed it during the training.
            rewards.append(run_conversation(link, users, get_user_seed(seed, index)))
    return rewards


def measure_frozen_reward(agent, users, user_seed):
    """Return the reward of the agent that a server without --learn uses."""
    conversation = agent.start()
    return users.run_dialogue(user_seed, lambda acts: conversation.hear(acts).move.act)[0]


def measure_seed(source, users, seed):
    """Return the mean rewards, with learning and frozen, of each range of users of `seed`."""
    file = OUTPUT_DIRECTORY / f"{seed}.json"
    ranges = [EARLY_USERS, LATE_USERS] if seed in LONG_SEEDS else [EARLY_USERS]
    if not file.exists():
        rewards = measure_learning_rewards(source, users, seed, ranges[-1].stop)
        agent = Deployment(source, {}).agent
        pairs = [
            [(rewards[i], measure_frozen_reward(agent, users, get_user_seed(seed, i))) for i in ids]
            for ids in ranges
        ]
        file.write_text(json.dumps(pairs))
    return [np.mean(pairs, axis=0) for pairs in json.loads(file.read_text())]


def benchmark_serve_learning():
    """Deploy a policy that was trained without noise to users with 30% noise."""
    overrides = {"simulator.environment": 1, "run.seed": 1, "run.iterations": 2}
    source = dlx.run(SPEC, overrides, out=OUTPUT_DIRECTORY / "source", resume=True).directory
    noisy_task = dlx.build_task_context(dlx.load_spec(SPEC, {"simulator.environment": 6}))
    users = AgendaUsers(noisy_task.simulator)
    results = [measure_seed(source, users, seed) for seed in SEEDS]
    rows = []
    for index, ids in enumerate([EARLY_USERS, LATE_USERS]):
        learning, frozen = np.array([means[index] for means in results if index < len(means)]).T
        cells = map(format_mean_interval, (frozen, learning, learning - frozen))
        rows.append((f"{ids.start + 1:,} to {ids.stop:,}", len(frozen), *cells))
    print_table(["Conversations", "Seeds", "Frozen", "With --learn", "Difference"], rows)
