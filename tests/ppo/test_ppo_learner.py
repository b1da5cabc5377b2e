"""The PPO learner in runs: updates, contracts, checkpoints, inference and limits."""

import numpy as np
import pytest
import torch
from dqn.test_modules import Regularized
from learner_factories import (
    FEATURE_COUNT,
    build_policy,
    build_trainer,
    compute_scores,
    generate_transitions,
    train_on_transitions,
)

import dlx
from dlx.storage import RunDirectory
from dlx.testing import check_policy, check_spec
from dlx_networks.mlp import Mlp
from dlx_ppo.plugin import Ppo
from dlx_ppo.policy import ActorCritic
from support import SPECS, FakePlugins, load_corridor_spec, read_results

PPO_SPEC = SPECS / "ppo_lap.toml"
SHORT_RUN = {"run.iterations": 1, "run.train_dialogues": 20, "run.test_dialogues": 20}


def run_on_corridor(output_directory, overrides=None, **options):
    spec = load_corridor_spec({"policy.use": "ppo", "selector.use": "greedy"} | (overrides or {}))
    return dlx.run(spec, out=output_directory, **options)


def read_weights(run_directory):
    return RunDirectory(run_directory).load_inference_state()["policy"]["network"]


def test_training_finds_the_optimal_corridor_policy(tmp_path):
    run_on_corridor(tmp_path, {"policy.batch_size": 32, "run.train_dialogues": 100})

    trained = dlx.load_policy(tmp_path, plugins=[FakePlugins()])
    scores = trained.compute_scores(np.arange(5), np.ones((5, 3), dtype=bool))

    assert isinstance(trained.policy, ActorCritic)
    probabilities = torch.tensor(scores).softmax(dim=1)
    assert (probabilities[:, 2] > 0.8).all()  # Action 2 moves forward.


def test_exploration_samples_the_softmax_and_evaluation_returns_logits():
    learner = build_policy("ppo", network={"use": "mlp", "hidden": []})
    _, bias = learner.policy.network.parameters()
    bias.detach()[:3] = torch.tensor([1.0, 2.0, 7.0]).log()
    features = np.zeros((20_000, FEATURE_COUNT), dtype=np.float32)

    actions = compute_scores(learner, features, exploring=True).argmax(axis=1)

    np.testing.assert_allclose(np.bincount(actions) / 20_000, [0.1, 0.2, 0.7], atol=0.01)
    np.testing.assert_allclose(np.exp(compute_scores(learner, features[:1])), [[1, 2, 7]], 1e-6)


@pytest.mark.parametrize(("batch_size", "sizes"), [(3, [4, 4, 3]), (6, [11]), (50, [11])])
def test_each_epoch_uses_each_turn_once(batch_size, sizes, monkeypatch):
    learner = build_policy("ppo", epochs=2, batch_size=batch_size)
    transitions, minibatches = generate_transitions([5, 6]), []
    compute_loss = learner.compute_loss

    def record_minibatch(batch):
        minibatches.append(batch.features[:, 0].numpy())
        return compute_loss(batch)

    monkeypatch.setattr(learner, "compute_loss", record_minibatch)

    train_on_transitions(learner, transitions)

    assert list(map(len, minibatches)) == 2 * sizes
    assert learner.update_count == 2 * len(sizes)
    first_epoch, second_epoch = np.concatenate(minibatches).reshape(2, 11).tolist()
    assert first_epoch != second_epoch
    assert sorted(first_epoch) == sorted(second_epoch) == sorted(transitions.features[:, 0])


@pytest.mark.parametrize("network", [Mlp(hidden=(8,)), Regularized(), Regularized("batch norm")])
def test_ppo_satisfies_the_policy_contract_and_preserves_the_global_rng(network):
    expected = torch.get_rng_state()

    check_policy(Ppo(network=network, batch_size=32), dialogues=16)

    assert torch.equal(torch.get_rng_state(), expected)


def test_batch_norm_is_updated_per_minibatch_and_accepts_a_rollout_of_one_turn():
    context = build_trainer("ppo").components.context
    learner = Ppo(network=Regularized("batch norm"), epochs=3).build(context)

    train_on_transitions(learner, generate_transitions([1]))
    train_on_transitions(learner, generate_transitions([5]))

    assert learner.update_count == 6
    assert learner.save()["network"]["1.num_batches_tracked"] == 3


def test_shipped_spec_satisfies_the_contracts_on_a_mixture_of_domain_sizes():
    tasks = [{"domain": "cr"}, {"domain": "lap", "environment": 4}]

    check_spec(dlx.load_spec(PPO_SPEC, {"tasks": tasks}), dialogues=16)


def test_extension_with_training_state_equals_an_uninterrupted_run(tmp_path):
    overrides = {"policy.anneal": False, "run.keep_training_state": True}
    run_on_corridor(tmp_path / "reference", overrides)
    run_on_corridor(tmp_path / "run", overrides | {"run.iterations": 1})

    run_on_corridor(tmp_path / "run", overrides, resume=True)

    assert read_results(tmp_path / "run") == read_results(tmp_path / "reference")


def test_extension_from_weights_trains_further_and_continues_the_update_count(tmp_path):
    overrides = SHORT_RUN | {"policy.epochs": 3}  # 20 dialogues are two rollouts.
    assert run_on_corridor(tmp_path, overrides).updates == 6
    first_weights = read_weights(tmp_path)

    result = run_on_corridor(tmp_path, overrides | {"run.iterations": 2}, resume=True)

    assert result.updates == 12
    for name, weights in read_weights(tmp_path).items():
        # Adam moves a weight by about the learning rate per update, and a new one would be far.
        assert 0 < np.abs(weights - first_weights[name]).max() < 0.01


def test_start_from_loads_the_weights_of_another_domain(tmp_path):
    dlx.run(PPO_SPEC, SHORT_RUN | {"simulator.domain": "cr"}, out=tmp_path / "source")
    overrides = {"policy.start_from": tmp_path / "source", "run.train_dialogues": 0, "run.seed": 1}

    result = dlx.run(PPO_SPEC, SHORT_RUN | overrides, out=tmp_path / "run")

    np.testing.assert_equal(read_weights(tmp_path / "run"), read_weights(tmp_path / "source"))
    assert "run.train_dialogues" in result.no_update_reason


def test_start_from_rejects_another_network_and_a_directory_without_a_run(tmp_path):
    run_on_corridor(tmp_path / "source", SHORT_RUN | {"policy.network": "mlp"})

    with pytest.raises(dlx.InputError, match=r"policy\.start_from: the saved network does not fit"):
        run_on_corridor(tmp_path / "run", {"policy.start_from": tmp_path / "source"})
    with pytest.raises(dlx.SpecError, match=r"policy\.start_from: .* has no checkpoint"):
        dlx.load_spec(PPO_SPEC, {"policy.start_from": tmp_path})


def test_evaluation_reproduces_the_run_and_rejects_a_training_option(tmp_path):
    result = dlx.run(PPO_SPEC, SHORT_RUN, out=tmp_path)

    assert dlx.evaluate(tmp_path).test == result.test
    with pytest.raises(dlx.SpecError, match=r"policy\.epochs: applies only to training"):
        dlx.evaluate(tmp_path, {"policy.epochs": 17})


def test_exploring_selector_is_rejected():
    with pytest.raises(dlx.SpecError, match=dlx.GREEDY_SELECTION):
        dlx.load_spec(PPO_SPEC, {"selector.use": "epsilon-greedy"})


@pytest.mark.parametrize(
    ("hidden", "batch_size", "key"),
    [([16_384] * 3, 256, "network"), ([16_384], 65_536, "batch_size")],
)
def test_size_beyond_memory_is_rejected(hidden, batch_size, key, monkeypatch):
    monkeypatch.setattr("dlx_networks.memory.get_memory_limit", lambda: 10**9)

    with pytest.raises(dlx.InputError, match=rf"policy\.{key} is too large"):
        build_policy("ppo", network={"use": "mlp", "hidden": hidden}, batch_size=batch_size)


def test_allocation_failure_is_a_memory_error_in_scoring_and_in_learning():
    learner, transitions = build_policy("ppo"), generate_transitions([3])
    learner.policy.network.register_forward_pre_hook(lambda *_: torch.empty(2**60))

    with pytest.raises(MemoryError):
        compute_scores(learner, transitions.features)
    with pytest.raises(MemoryError):
        train_on_transitions(learner, transitions)


def test_loss_that_is_not_finite_stops_the_run(tmp_path):
    with pytest.raises(dlx.DivergenceError, match=r"policy\.reward_scale"):
        run_on_corridor(tmp_path, {"policy.reward_scale": 1e30})


def test_network_runs_with_the_thread_count_of_the_run():
    learner, thread_counts = build_policy("ppo"), set()
    learner.policy.network.register_forward_pre_hook(
        lambda _module, _inputs: thread_counts.add(torch.get_num_threads())
    )
    transitions, initial_count = generate_transitions([3]), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        compute_scores(learner, transitions.features)
        train_on_transitions(learner, transitions)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(initial_count)

    assert thread_counts == {1}
