"""A plugin package that is installed outside the repository, and uses only the documented API."""

import functools
import importlib
import json
import math
import shutil
import sys
import tomllib
import types
from pathlib import Path

import numpy as np
import pytest
import torch

import dlx
import dlx.registry
import dlx.testing
import dlx_chat
from dlx.training.trainer import Trainer
from dlx_dialogue import DialogueAct, Domain, Item, Move, Reserved
from dlx_dqn.parts import LinearHead, Minibatch, QEstimate, TdTarget, TransitionEstimates
from support import invoke_cli


@pytest.fixture(scope="module")
def specs(tmp_path_factory):
    """Install a copy of the package as pip would, and yield the directory of its specs."""
    directory = tmp_path_factory.mktemp("outside") / "package"
    shutil.copytree(Path(__file__).with_name("package"), directory)
    project = tomllib.loads((directory / "pyproject.toml").read_text())["project"]
    (info := directory / f"dlx_outside-{project['version']}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    entries = (f"{name} = {module}\n" for name, module in project["entry-points"]["dlx"].items())
    (info / "entry_points.txt").write_text(f"[dlx]\n{''.join(entries)}")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        load_plugins = functools.cache(dlx.registry._load_installed_plugins.__wrapped__)
        patch.setattr(dlx.registry, "_load_installed_plugins", load_plugins)
        yield directory / "specs"
    for name in [name for name in sys.modules if name.startswith("dlx_outside")]:
        del sys.modules[name]


@pytest.fixture
def outside(specs):
    return importlib.import_module("dlx_outside")


def estimate_constant_q(head, outputs, action_mask):
    """Return the estimate of a network whose [A, W] `outputs` are the same for every state."""
    network = lambda features: torch.tensor([outputs])  # noqa: E731
    return QEstimate(network, head, torch.zeros(1, 1), torch.tensor([action_mask]))


def create_minibatch(action, reward, discount):
    values = map(torch.tensor, ([action], [reward], [discount]))
    return Minibatch(None, None, *values, None, None)


@pytest.mark.parametrize("name", ["munchausen", "iqn", "gru", "user"])
def test_spec_runs_and_passes_the_contract_checks(specs, name, tmp_path):
    result = invoke_cli("run", specs / f"{name}.toml", "--out", tmp_path)

    assert result.exit_code == 0, result.output
    run = dlx.storage.RunDirectory(tmp_path)
    assert run.read_manifest().plugins["outside"] == "0.1.0"
    assert dlx.evaluate(tmp_path).test["reward"] == run.read_metrics()[-1]["test"]["reward"]
    dlx.testing.check_spec(dlx.load_spec(specs / f"{name}.toml"), dialogues=16)


def test_munchausen_target_has_a_log_policy_bonus_and_a_soft_value(outside):
    # The executed action has the probability 3/4, since the third is masked. The next state has
    # two equal legal values, so its soft value is 1 + log 2.
    head, mask = LinearHead(torch.ones(1)), [True, True, False]
    current = estimate_constant_q(head, [[0.0], [math.log(3)], [9.0]], mask)
    following = estimate_constant_q(head, [[1.0], [1.0], [9.0]], mask)
    estimates = TransitionEstimates(create_minibatch(1, 2.0, 0.5), None, current, None, following)

    actual = outside.Munchausen(temperature=1, scale=0.5).build(None).compute_target(estimates)

    assert actual.reward.item() == pytest.approx(2 + 0.5 * math.log(3 / 4))
    assert actual.next_outputs.item() == pytest.approx(1 + math.log(2))


def test_iqn_loss_bootstraps_with_the_target_copy_of_the_head(outside):
    # The embedding is the constant 1 online and 2 in the copy. The quantile is 3, the return is
    # 1 + 0.5 * 2 * 6 = 7, and the level is 1/4, so the loss is 1/4 * 4.
    online, target = (outside.Iqn(width=1, samples=1).build(None) for _ in range(2))
    for head, value in [(online, 1.0), (target, 2.0)]:
        head.embedding.load_state_dict({"weight": torch.zeros(1, 1), "bias": torch.tensor([value])})
    online.sample_levels = lambda: torch.tensor([0.25])
    online_q = estimate_constant_q(online, [[0.0], [3.0]], [True, True])
    batch, target_q = create_minibatch(1, 1.0, 0.5), types.SimpleNamespace(head=target)

    losses, errors = online.compute_losses(
        TransitionEstimates(batch, online_q, target_q, None, None),
        TdTarget(torch.tensor([[6.0]]), batch.reward, batch.discount),
    )

    assert (losses.tolist(), errors.tolist()) == ([1], [4])


def test_gru_learns_from_the_logits_that_it_acted_on(specs):
    trainer = Trainer(dlx.load_spec(specs / "gru.toml", {"simulator.environment": 4}))
    learner, logits = trainer.components.policy, {}

    def record_logits(scores, turn):
        for key in turn.dialogue_ids.tolist():
            logits.setdefault(key, []).append(learner.output(torch.as_tensor(turn.memory[key])))
        return dlx.best_legal(scores, turn)

    seeds = np.arange(8, dtype=np.uint64)
    rollout = trainer.collector.collect_rollout(seeds, trainer.progress, record_logits)

    assert len({len(each) for each in logits.values()}) > 1
    expected = torch.stack([row for key in range(8) for row in logits[key]])
    torch.testing.assert_close(learner.compute_logits(rollout.transitions), expected)


def test_gru_state_belongs_to_one_conversation_and_survives_a_restore(specs, tmp_path):
    # With zero weights, the update gate is 1/2. With the candidate tanh(20) = 1, the state after
    # t turns is 1 - 2^-t, and each score equals it.
    dlx.run(specs / "gru.toml", {"policy.hidden_size": 1, "run.iterations": 1}, out=tmp_path)
    agent = dlx_chat.load(tmp_path)
    learner = agent.policy.policy
    state = {name: np.zeros_like(array) for name, array in learner.save().items()}
    state["0.bias_ih_l0"][2], state["1.weight"][:] = 20, 1
    learner.restore(state)

    def get_score(conversation):
        return max(conversation.hear(DialogueAct("hello")).scores.values())

    first, second = agent.start(), agent.start()
    assert [get_score(each) for each in (first, first, second)] == [0.5, 0.75, 0.5]
    restored = agent.restore(json.loads(json.dumps(first.save())))
    assert get_score(restored) == 0.875
    restored.hear(DialogueAct("restart"))
    assert get_score(restored) == 0.5


def test_terse_user_answers_corrects_and_accepts(outside):
    columns = {"name": ["A", "B"], "colour": ["red", "red"], "size": ["big", "small"]}
    values = {"name": ["A", "B"], "colour": ["red"], "size": ["big", "small"]}
    domain = Domain(
        entity="x", columns=columns, values=values, search=["colour", "size"], source=""
    )
    user = outside.Terse().build(None)(domain, types.SimpleNamespace(integers=lambda count: 1))
    offers = [Move(DialogueAct("offer"), row) for row in (0, 1)]
    moves = [Move(DialogueAct("hello")), Move(DialogueAct("request", (Item("name"),))), *offers]

    actual = [(user.generate_act(move).items, user.is_goal_satisfied()) for move in moves]

    assert actual == [
        ((Item("colour", "red"),), False),
        ((Item("name", Reserved.DONTCARE),), False),
        ((Item("size", "small"),), False),
        ((), True),
    ]


def test_results_of_the_terse_user_are_labelled_and_show_its_goal(specs, tmp_path):
    overrides = {"simulator.environment": 1, "simulator.max_turns": 25, "run.iterations": 1}
    result = dlx.run(specs / "user.toml", overrides, out=tmp_path)

    assert result.provenance["non_standard"] == "user=Terse"
    assert result.test["success"] == result.test["ended_user_bye"] == 1
    assert dlx.evaluate(tmp_path, show=1).transcripts[0][0].startswith("goal    {")
