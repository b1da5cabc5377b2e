"""The shipped run `pretrained`, and chat with a table or a domain directory."""

import logging
import shutil

import pytest

import dlx
import dlx_chat
from dlx.storage import RunDirectory
from support import ROOT, invoke_cli

TABLE_FILE = ROOT / "examples/catalogue/campsites.csv"
SHORT_TEST = {"run.test_dialogues": 500}


@pytest.fixture(autouse=True)
def use_empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_shipped_run_is_under_1_megabyte_and_saw_only_generated_data():
    directory = dlx.find_shipped_run("pretrained")

    assert sum(file.stat().st_size for file in directory.iterdir()) < 1_000_000
    assert RunDirectory(directory).read_manifest().provenance["data"].startswith("generated data")


def test_shipped_run_has_the_options_of_its_spec():
    stored = dlx.load_spec(dlx.find_shipped_run("pretrained") / "spec.toml")

    assert stored.table == dlx.load_spec("pretrain", {"run.threads": 1}).table


def test_pretrained_policy_beats_the_handcrafted_one():
    pretrained = dlx.run("pretrained_lap", SHORT_TEST, out="pretrained_lap")
    handcrafted = dlx.run("handcrafted_lap", SHORT_TEST, out="handcrafted_lap")

    assert pretrained.test["reward"] > handcrafted.test["reward"] + 1


def test_run_that_starts_from_pretrained_has_its_policy():
    overrides = {"policy.start_from": "pretrained", "run.iterations": 1, "run.train_dialogues": 0}

    started = dlx.run("slotnet_lap", overrides | SHORT_TEST, out="started")
    evaluated = dlx.evaluate("pretrained", {"simulator.domain": "lap"} | SHORT_TEST)

    assert started.test["reward"] == evaluated.test["reward"] > 9


def test_local_directory_takes_precedence_over_the_shipped_run(tmp_path):
    dlx.run("handcrafted_lap", SHORT_TEST, out="pretrained")

    assert dlx.load_policy("pretrained").progress.dialogues == 0


def assert_offers_a_cheap_lake_site(source):
    conversation = dlx_chat.load(source).start()
    reply = conversation.say("the cheapest one by a lake")

    assert "setting is lake and its price is 16" in reply.text


def test_chat_with_a_table_file_writes_nothing(tmp_path):
    assert_offers_a_cheap_lake_site(TABLE_FILE)

    assert list(tmp_path.iterdir()) == []


def test_chat_with_a_domain_directory_that_has_a_builtin_name():
    assert invoke_cli("domain", "new", TABLE_FILE, "--out", "lap").exit_code == 0

    assert_offers_a_cheap_lake_site("lap")


def test_importer_notes_are_logged(tmp_path, caplog):
    (tmp_path / "sites.csv").write_text("Our campsites\n\n" + TABLE_FILE.read_text())

    with caplog.at_level(logging.WARNING):
        assert_offers_a_cheap_lake_site("sites.csv")

    assert "note: sites.csv: " in caplog.text


def test_note_on_a_guessed_encoding_gives_the_remedy(tmp_path):
    (tmp_path / "inns.csv").write_bytes("name,city\nA,Gdańsk\nB,Gdańsk\nC,Hel\n".encode("cp1250"))

    with dlx_chat.open_source("inns.csv") as source:
        (note,) = source.notes

    assert all(part in note for part in ("Gdañsk", "--encoding cp1250", "dlx domain new"))


def test_missing_source_is_reported():
    result = invoke_cli("chat", "sites.csv")

    assert result.exit_code != 0
    assert "there is no file or directory sites.csv. Give a run directory" in result.output


def test_incomplete_domain_directory_is_reported(tmp_path):
    (tmp_path / "sites").mkdir()
    shutil.copy(TABLE_FILE, tmp_path / "sites/table.csv")

    with pytest.raises(dlx.InputError, match=r"there is no file .*domain\.toml"):
        dlx_chat.load("sites")
