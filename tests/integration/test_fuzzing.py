"""Every parser returns a value or raises `InputError` for random input."""

import contextlib
import json
import random

import pytest
from chat.campsites import make_run, write_domain

import dlx
import dlx_chat
from dlx.registry import Registry
from dlx.spec.merge import parse_override
from dlx_chat import DialogueAct, Item, Reserved
from support import SPECS, invoke_cli

TOKENS = [
    *"=.,[]{}\"'\\#-+ \n\t\0é٣²€",
    *("use", "run", "policy", "network", "inner", "extends", "sweep", "seeds"),
    *("true", "nan", "inf", "0", "-1", "1e999", "9" * 30, "0.5", "2020-01-01"),
    *("[[", "]]", "{}", "[]", '""', "\ud800"),
]
SPEC_VALUES = [
    *(-1, 0, 0.5, 10**30, float("nan"), float("inf"), True, "", "x", "\0", "dqn", "."),
    *([], [[]], [1, "a"], [{}], {}, {"use": 1}, {"use": "x"}, {"a": {"b": 1}}),
]
NLU_KEYWORDS = ["under ", "between ", " and ", " hundred ", " one ", "not ", "price ", "north "]
ACT_TYPES = [
    *("inform", "request", "confirm", "deny", "negate", "affirm", "reqalts", "bye", "help"),
    "?",
]


def generate_text(rng, max_tokens=6):
    return "".join(rng.choices(TOKENS, k=rng.randint(1, max_tokens)))


def test_random_overrides_load_or_raise_input_error():
    rng, spec_file, accepted_count = random.Random(0), SPECS / "slotnet_lap.toml", 0
    keys = [key for key, _ in dlx.flatten_mapping(dlx.load_spec(spec_file).table)]
    for _ in range(600):
        candidates = [
            rng.choice(keys),
            rng.choice(keys) + generate_text(rng, 2),
            generate_text(rng),
        ]
        override = f"{rng.choice(candidates)}={generate_text(rng, 3)}"
        with contextlib.suppress(dlx.InputError):
            dlx.load_spec(spec_file, dict([parse_override(override)]))
            accepted_count += 1

    assert 0 < accepted_count < 100


@pytest.mark.parametrize("name", ["slotnet_lap", "safe_on", "cartpole", "rainbow_methods"])
def test_spec_values_of_random_types_load_or_raise_input_error(name):
    rng, raw_spec = random.Random(name), dlx.read_raw_spec(SPECS / f"{name}.toml")
    is_sweep, rejected_count = "sweep" in raw_spec.table, 0
    validate_spec = Registry().spec_tables["sweep"] if is_sweep else dlx.load_spec
    key_paths = [key.split(".") for key, _ in dlx.flatten_mapping(raw_spec.table)]
    for _ in range(30 if is_sweep else 200):
        key_path = rng.choice(key_paths)
        key = ".".join(key_path[: rng.randint(1, len(key_path))])
        try:
            validate_spec(raw_spec.merge_overrides({key: rng.choice(SPEC_VALUES)}))
        except dlx.InputError:
            rejected_count += 1

    assert rejected_count > 10


def test_check_command_exits_with_0_or_2_on_mutated_spec_files(tmp_path):
    rng, spec_file, exit_codes = random.Random(0), tmp_path / "spec.toml", set()
    for _ in range(300):
        text = (SPECS / rng.choice(["slotnet_lap.toml", "safe_on.toml"])).read_text()
        offset = rng.randrange(len(text))
        text = text[:offset] + generate_text(rng, 3) + text[offset + rng.randrange(8) :]
        spec_file.write_bytes(text.encode(errors="surrogatepass"))
        exit_codes.add(invoke_cli("check", spec_file).exit_code)

    assert exit_codes == {0, 2}


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fuzz")
    return dlx_chat.load(make_run(directory / "run", write_domain(directory / "domain")))


def test_random_text_gets_a_printable_reply(agent):
    rng, conversation, tokens = random.Random(0), agent.start(), TOKENS + NLU_KEYWORDS
    for _ in range(800):
        reply = conversation.say("".join(rng.choices(tokens, k=rng.randrange(12))))

        assert reply.text
        assert reply.text.isprintable()


def iter_members(value):
    """Yield the container and the key of each value that is nested in the JSON `value`."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from iter_members(value[key])


def test_mutated_saved_conversation_continues_or_raises_input_error(agent):
    rng, conversation, restored_count = random.Random(0), agent.start(), 0
    for text in ("the most expensive tent", "cheaper", "in the east by a lake, under 1"):
        conversation.say(text)
    saved = json.dumps(conversation.save() | {"log": None})
    for _ in range(150):
        document = json.loads(saved)
        container, key = rng.choice(list(iter_members(document)))
        container[key] = rng.choice([None, *SPEC_VALUES])
        try:
            restored = agent.restore(document)
        except dlx.InputError:
            continue
        restored_count += bool(restored.say(rng.choice(["yes", "no", "pardon?"])).text)

    assert 0 < restored_count < 75


def test_random_hypotheses_keep_beliefs_valid_and_state_serializable(agent):
    rng, conversation, reply_count = random.Random(0), agent.start(), 0
    slots = [*agent.domain.columns, None, Reserved.TYPE, "colour"]
    values = [None, None, "north", "yes", "tent", "Alder Hollow", *Reserved, ""]
    confidences = [0, 0.3, 0.3, 1, -1, float("nan")]

    def generate_act():
        item_count = rng.choice([0, 1, 1, 2, 40])
        items = (Item(rng.choice(slots), rng.choice(values)) for _ in range(item_count))
        return DialogueAct(rng.choice(ACT_TYPES), tuple(items))

    for _ in range(1500):
        hypotheses = [(generate_act(), rng.choice(confidences)) for _ in range(rng.randrange(3))]
        with contextlib.suppress(dlx.InputError):
            reply_count += bool(conversation.hear(hypotheses).text)

        assert all(0 < sum(belief.values()) < 1.001 for belief in conversation.beliefs().values())
    assert reply_count > 150
    assert agent.restore(json.loads(json.dumps(conversation.save()))).save() == conversation.save()
