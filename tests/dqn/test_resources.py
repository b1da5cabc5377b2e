"""DQN's use of memory, threads and a GPU."""

import re

import numpy as np
import pytest
import torch
from dqn.factories import load_small_spec
from torch import nn

import dlx
import dlx_chat
from dlx.training.trainer import Trainer
from support import ROOT, FakePlugins

SHORT_RUN = {"run.iterations": 1, "run.train_dialogues": 16, "policy.warm_up": 0}


@pytest.mark.parametrize(
    ("overrides", "key"),
    [
        ({"policy.network.hidden": [16_384] * 4}, "policy.network"),
        ({"policy.network": {"use": "dueling", "value": [16_384] * 3}}, "policy.network"),
        ({"policy.network.hidden": [16_384] * 2, "policy.linear": "noisy"}, "policy.network"),
        ({"replay.capacity": 100_000_000}, "replay.capacity"),
        ({"replay": {"use": "prioritized", "capacity": 30_000_000}}, "replay.capacity"),
        ({"policy.network.hidden": [16_384], "policy.batch_size": 16_384}, "policy.batch_size"),
    ],
)
def test_size_beyond_memory_is_rejected_before_initialization(overrides, key, monkeypatch):
    monkeypatch.setattr("dlx_networks.memory.get_memory_limit", lambda: 10**9)
    sizes = []
    monkeypatch.setattr(
        nn.Linear,
        "reset_parameters",
        lambda layer: sizes.append(0 if layer.weight.is_meta else layer.weight.nbytes),
    )

    with pytest.raises(dlx.InputError, match=rf"^{re.escape(key)} is too large.*limit is 1\.0 GB"):
        Trainer(load_small_spec(overrides=overrides))

    assert sum(sizes) < 10**8


def test_network_beyond_any_physical_memory_is_rejected():
    with pytest.raises(dlx.InputError, match=r"policy\.network is too large.* 12,8\d\d\.\d GB"):
        Trainer(load_small_spec(overrides={"policy.network.hidden": [16_384] * 1000}))


def test_checkpoint_beyond_memory_is_rejected(monkeypatch):
    trainer = Trainer(load_small_spec(overrides={"policy.updates_per_dialogue": 0}))
    monkeypatch.setattr("dlx_networks.memory.get_memory_limit", lambda: 20_000)
    trainer.save()
    trainer.train(32)

    with pytest.raises(dlx.InputError, match=r"replay\.capacity is too large"):
        trainer.save()


def test_measuring_a_network_does_not_change_its_parameters(monkeypatch):
    expected = Trainer(load_small_spec(["dueling", "noisy"])).save()
    monkeypatch.setattr("dlx_networks.builder._MAX_UNMEASURED_BYTES", 500)

    np.testing.assert_equal(Trainer(load_small_spec(["dueling", "noisy"])).save(), expected)


@pytest.mark.parametrize(
    "function", ["torch.autograd.grad", "dlx_dqn.parts.QEstimate.compute_scores"]
)
def test_failed_allocation_in_an_update_or_in_scoring_is_one_message(
    function, monkeypatch, tmp_path
):
    monkeypatch.setattr(function, lambda *_, **__: torch.empty(2**60))

    with pytest.raises(dlx.RunError, match="out of memory: torch cannot allocate"):
        dlx.run(load_small_spec(overrides=SHORT_RUN), out=tmp_path)


@pytest.fixture
def host_thread_count():
    previous_count = torch.get_num_threads()
    torch.set_num_threads(3)
    yield 3
    torch.set_num_threads(previous_count)


def get_thread_counts():
    """Return the set of the thread counts of torch, OpenMP and MKL."""
    info = torch.__config__.parallel_info()
    return set(map(int, re.findall(r"get_(?:num|max)_threads\(\) : (\d+)", info)))


def test_run_and_evaluation_limit_threads_and_restore_them(host_thread_count, tmp_path):
    counts = set()
    hook = nn.modules.module.register_module_forward_hook(
        lambda *_: counts.update(get_thread_counts())
    )

    with hook:
        dlx.run(load_small_spec(overrides=SHORT_RUN), out=tmp_path)
        assert get_thread_counts() == {host_thread_count}
        dlx.evaluate(tmp_path, plugins=[FakePlugins()])

    assert get_thread_counts() == {host_thread_count}
    assert counts == {1}


def test_chat_limits_threads_only_during_a_reply(host_thread_count):
    conversation = dlx_chat.load(ROOT / "tests/stored/format1/run").start()
    assert get_thread_counts() == {host_thread_count}
    counts = set()

    with nn.modules.module.register_module_forward_hook(
        lambda *_: counts.add(torch.get_num_threads())
    ):
        conversation.say("a tent by a lake")

    assert get_thread_counts() == {host_thread_count}
    assert counts == {1}


def test_gpu_run_opens_without_a_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    run = tmp_path / "run"
    result = dlx.run(load_small_spec(overrides=SHORT_RUN), out=run)
    spec_file = run / "spec.toml"
    spec_file.write_text(spec_file.read_text().replace('device = "cpu"', 'device = "cuda"'))
    context = dlx.build_task_context(load_small_spec())

    assert "cuda" in spec_file.read_text()
    assert dlx.evaluate(run, plugins=[FakePlugins()]).test == result.test
    assert (
        dlx.load_policy(run, plugins=[FakePlugins()], context=context).policy.device.type == "cpu"
    )
