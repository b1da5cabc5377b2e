"""Random edits of valid dialogue logs."""

import copy
import json
import random

import numpy as np
import pytest
from chat.campsites import SCRIPT, make_run, write_domain

import dlx
import dlx_chat
from dlx_dialogue import DialogueLog, LoggedDialogue
from dlx_offline.source import replay_dialogues

MUTATION_COUNT = 300
REPLACEMENTS = [
    *(None, True, 0, -1, 0.5, 2**64, 1e308, float("nan"), "", "north", "name", "inform", "\ud800"),
    *([], {}, [[]], [None], ["none"], ["type"], ["region", "north"], {"count": "a"}),
    *({"sort": [[0]]}, {"slot": "price", "operator": "<", "values": ["a"]}),
]


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mutations")
    return make_run(directory / "run", write_domain(directory / "domain"))


def iter_locations(value):
    """Yield the container and the key of each nested value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from iter_locations(value[key])


def mutate_document(document, rng):
    """Return a copy of `document` in which one value is deleted, replaced or repeated."""
    document = copy.deepcopy(document)
    container, key = rng.choice([*iter_locations(document)])
    sample = rng.random()
    if sample < 0.15:
        del container[key]
    elif sample < 0.25 and isinstance(container, list):
        container += [container[key]] * rng.choice([1, 300])
    else:
        container[key] = rng.choice(REPLACEMENTS)
    return document


@pytest.mark.parametrize("is_simulated", [True, False])
def test_edited_line_is_replayed_or_reported_with_its_location(
    run_directory, tmp_path, is_simulated
):
    agent = dlx_chat.load(run_directory)
    if is_simulated:
        dlx.evaluate(run_directory, dialogues=1, log=tmp_path / "log.jsonl")
        dialogue = DialogueLog(tmp_path / "log.jsonl")[0]
    else:
        conversation = agent.start()
        for text in ("under 30", "show me three", "forget the price", *SCRIPT[-3:]):
            conversation.say(text)
        dialogue = conversation.to_logged_dialogue(success=True)
    task = dlx.build_task_context(dlx.load_spec(run_directory / "spec.toml", {"encoder": "slots"}))
    document, rng, messages = json.loads(dialogue.format_line()), random.Random(0), []

    for _ in range(MUTATION_COUNT):
        line = json.dumps(mutate_document(document, rng)).encode()
        try:
            edited = LoggedDialogue.parse_line(line, "line 7")
            transitions = replay_dialogues([edited], task.simulator, task.encoder).transitions
        except dlx.InputError as error:
            messages.append(str(error))
        else:
            assert transitions is None or np.isfinite(transitions.features).all(), line

    assert MUTATION_COUNT / 2 < len(messages) < MUTATION_COUNT
    assert all("line 7" in message for message in messages)
