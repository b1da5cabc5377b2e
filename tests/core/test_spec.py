import math
from typing import Literal

import attrs
import pytest

import dlx
from dlx.spec.merge import parse_override
from dlx.spec.shipped import list_shipped_specs
from support import RAINBOW, SPECS, invoke_cli


def collect_problems(source, overrides=None):
    with pytest.raises(dlx.SpecError) as caught:
        dlx.load_spec(source, overrides)
    return {problem.key: problem.message for problem in caught.value.problems}


def test_all_problems_are_reported_together_with_suggestions():
    problems = collect_problems(
        RAINBOW,
        {
            "replay.alhpa": 0.5,
            "policy.head.use": "quantil",
            "selector.start": 1.5,
            "run.iterations": 2.5,
            "simulator.domain": "lapp",
            "polcy.use": "dqn",
        },
    )

    assert len(problems) == 6
    assert 'Did you mean "alpha"?' in problems["replay.alhpa"]
    assert 'Did you mean "quantile"?' in problems["policy.head.use"]
    assert "must be at most 1, got 1.5. Remove the key to use 0.3." in problems["selector.start"]
    assert "must be an integer, got 2.5" in problems["run.iterations"]
    assert 'Did you mean "lap"?' in problems["simulator.domain"]
    assert 'Did you mean "policy"?' in problems["polcy"]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("run.iterations", True, "an integer"),
        ("run.iterations", "3", "an integer"),
        ("run.iterations", 0, "at least 1"),
        ("run.seed", 2**64, "64 bits"),
        ("policy.learning_rate", math.nan, "finite"),
        ("policy.learning_rate", math.inf, "finite"),
        ("policy.learning_rate", False, "a number"),
        ("policy.network.shared", 256, "a list"),
        ("policy.network.shared", [256, 0], "at least 1"),
        ("policy.device", "gpu", 'Did you mean "cpu"?'),
        ("simulator.early_bye", 1, "true or false"),
        ("simulator.data", "no/such/directory", "no file or directory"),
        ("simulator.data", "a\0b", "no file or directory"),
        ("policy.batch_size", 20_000, "replay.capacity"),
        ("run", 3, "must be a table"),
    ],
)
def test_invalid_value_is_reported_by_key(key, value, message):
    assert message in collect_problems(RAINBOW, {key: value})[key]


def test_unmet_needs_are_rejected():
    table = {"simulator": {"use": "agenda"}, "policy": {"use": "dqn"}, "selector": "greedy"}

    with pytest.raises(dlx.SpecError, match=r'needs "encoder".*\n.*needs "replay"'):
        dlx.load_spec(table)
    assert (
        "belief state"
        in collect_problems(SPECS / "cartpole.toml", {"encoder.use": "belief"})["encoder"]
    )


def test_extends_merges_keys_and_new_use_drops_inherited_options(tmp_path):
    child = tmp_path / "child.toml"
    child.write_text(f"extends = '{RAINBOW}'\nreplay.use = 'uniform'\npolicy.head.atoms = 7")

    table = dlx.load_spec(child).table

    assert table["replay"] == {"use": "uniform", "capacity": 16_384}
    assert table["policy"]["head"] == {"use": "quantile", "atoms": 7, "kappa": 1.0}


def test_bare_component_name_merges_with_later_options():
    spec = dlx.load_spec(RAINBOW, {"replay": "uniform", "replay.capacity": 300})

    assert spec.table["replay"] == {"use": "uniform", "capacity": 300}


def test_problem_in_extended_file_names_that_file(tmp_path):
    (tmp_path / "parent.toml").write_text(f"extends = '{RAINBOW}'\nrun.seed = -1")
    (tmp_path / "child.toml").write_text("extends = 'parent.toml'")

    assert "parent.toml" in collect_problems(tmp_path / "child.toml")["run.seed"]


def test_extends_cycle_is_reported(tmp_path):
    (tmp_path / "a.toml").write_text("extends = 'b.toml'")
    (tmp_path / "b.toml").write_text("extends = 'a.toml'")

    assert collect_problems(tmp_path / "a.toml")["extends"].count("a.toml") == 2


def test_resolved_table_round_trips():
    spec = dlx.load_spec(RAINBOW)

    assert dlx.load_spec(spec.table).policy == spec.policy
    assert dlx.load_spec(spec.table).table == spec.table


def test_bom_crlf_and_letter_case_do_not_change_spec(tmp_path):
    saved = tmp_path / "saved.toml"
    text = RAINBOW.read_text(encoding="utf-8").replace('"lap"', '"LAP"').replace('"dqn"', '"DQN"')
    saved.write_text(text, encoding="utf-8-sig", newline="\r\n")

    assert dlx.load_spec(saved).table == dlx.load_spec(RAINBOW).table


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[policy\n", "line 1"),
        ("a = 1".encode("utf-16"), "UTF-8"),
        (b"#" * 1_000_001, "1,000,000 bytes"),
        (b"a = " + b"[" * 40 + b"]" * 40, "nested more than 32"),
        (b"a = " + b"[" * 9000 + b"]" * 9000, "not valid TOML"),
        (b"", "is missing"),
    ],
    ids=["syntax", "encoding", "size", "deep", "very deep", "empty"],
)
def test_unparsable_file_is_reported_by_name(content, message, tmp_path):
    (tmp_path / "bad.toml").write_bytes(content)

    result = invoke_cli("check", tmp_path / "bad.toml")

    assert result.exit_code == 2
    assert "bad.toml" in result.output
    assert message in result.output


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a.b=3", 3),
        ("a.b = lap", "lap"),
        ('a.b="3"', "3"),
        ("a.b=[1, 2]", [1, 2]),
        ("a.b={ use = 'x' }", {"use": "x"}),
        ("a.b=x=y", "x=y"),
        ("a.b=1\nother = 2", "1\nother = 2"),
    ],
)
def test_override_value_parses_as_toml_or_string(text, value):
    assert parse_override(text) == ("a.b", value)


@pytest.mark.parametrize("spec", list_shipped_specs())
def test_shipped_specs_are_valid(spec):
    result = invoke_cli("check", spec)

    assert result.exit_code == 0, result.output


@attrs.frozen
class ForwardReferenceOptions:
    """Options whose field type is a forward reference."""

    mode: Mode = dlx.option("greedy", "The selection mode.")

    def build(self, context):
        return self

    @dlx.hookimpl
    def dlx_action_selectors(self):
        return {"forward": ForwardReferenceOptions}


type Mode = Literal["greedy", "sample"]


def test_option_type_may_be_a_forward_reference():
    def load_with_mode(mode):
        return dlx.load_spec(
            RAINBOW,
            {"selector": {"use": "forward", "mode": mode}},
            plugins=[ForwardReferenceOptions()],
        )

    assert load_with_mode("Sample").selector.mode == "sample"
    with pytest.raises(dlx.SpecError, match='Did you mean "sample"'):
        load_with_mode("sampel")


def test_unused_replay_buffer_is_rejected():
    message = collect_problems(RAINBOW, {"policy.use": "random"})["replay"]

    assert '"prioritized" is unused, because the policy "random"' in message
    assert dlx.load_spec(RAINBOW, {"policy.use": "random", "replay": False}).replay is None


@attrs.frozen
class QuantileSelector:
    needs = ("head",)

    def build(self, context):
        return dlx.best_legal

    @dlx.hookimpl
    def dlx_action_selectors(self):
        return {"quantile": QuantileSelector}


def test_nested_head_meets_the_need_of_another_section():
    spec = dlx.load_spec(RAINBOW, {"selector.use": "quantile"}, plugins=[QuantileSelector()])

    assert spec.selector == QuantileSelector()


def test_nested_encoder_meets_only_the_needs_of_its_holder():
    selector = {"use": "safe-transfer", "encoder": "belief", "source": "q-table"}
    table = {"simulator": "agenda", "policy": "q-table", "selector": selector}

    assert list(collect_problems(table)) == ["policy"]


@pytest.mark.parametrize("path", [r"C:\Users\x", r"C:\temp\new"])
def test_windows_path_in_double_quotes_suggests_single_quotes(path, tmp_path):
    (tmp_path / "spec.toml").write_text(f"extends = '{RAINBOW}'\nsimulator.data = \"{path}\"")

    assert (
        "Write a Windows path in single quotes"
        in invoke_cli("check", tmp_path / "spec.toml").output
    )


def test_spec_with_too_many_top_level_keys_is_rejected(tmp_path):
    (tmp_path / "spec.toml").write_text("".join(f"key{index} = 1\n" for index in range(10_001)))

    with pytest.raises(dlx.InputError, match="10,001 top-level keys; the maximum is 10,000"):
        dlx.load_spec(tmp_path / "spec.toml")


def test_message_lists_the_first_100_problems():
    with pytest.raises(dlx.SpecError) as raised:
        dlx.load_spec(RAINBOW, {"observers": ["missing"] * 103})

    lines = str(raised.value).splitlines()
    assert (len(raised.value.problems), len(lines)) == (103, 102)
    assert lines[-1] == "  ... and 3 more"
