import pytest
from chat.campsites import write_domain

import dlx
from dlx_chat import DialogueAct, Item, Move
from dlx_chat.nlg.template_nlg import TemplateNlg
from dlx_dialogue import read_domain_directory


def build_nlg(directory, templates):
    return TemplateNlg(read_domain_directory(write_domain(directory, wording=templates)))


def test_domain_overrides_a_template_for_one_slot(tmp_path):
    templates = {"request_region": "Where to ({values})?", "lacks_dogs": "a ban on {slot}"}
    nlg = build_nlg(tmp_path / "domain", templates)

    def render_act(act_type, *item):
        return nlg(Move(DialogueAct(act_type, (Item(*item),))))

    assert render_act("request", "region") == "Where to (east, north, south, west, or any)?"
    assert render_act("request", "shelter").startswith("Which shelter")
    assert (
        render_act("confirm", "dogs", "no") == "So you want one with a ban on dogs, is that right?"
    )


def test_all_invalid_templates_are_reported_in_one_error(tmp_path):
    templates = {"helo": "Hi", "offer": "{name.__class__}", "bye": "{", "answer": "{name:>9999}"}

    with pytest.raises(dlx.SpecError) as error_info:
        build_nlg(tmp_path / "domain", templates)

    assert [problem.key for problem in error_info.value.problems] == list(templates)
    assert 'Did you mean "hello"?' in str(error_info.value)


def test_labels_omit_units_and_numbers_are_listed_in_order(tmp_path):
    rows = [["name", "length_m", "cafe", "sauna", "indoor"], ["A", "100", "no", "yes", "yes"]]
    rows += [["B", "25", "yes", "no", "no"]]
    nlg = TemplateNlg(read_domain_directory(write_domain(tmp_path / "d", rows, search=rows[0][1:])))
    offer = DialogueAct("offer", tuple(map(Item, *rows[:2], strict=True)))

    assert nlg(Move(DialogueAct("request", (Item("length_m"),)))) == (
        "Which length would you like: 25 m, 100 m, or any?"
    )
    assert nlg(Move(offer, 0)) == (
        "How about A? It has sauna and no cafe, and is indoor. Its length is 100 m."
    )
