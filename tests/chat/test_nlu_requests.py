import collections
import functools
import random

import pytest
from chat import nlu_requests

from dlx_chat.nlu.english import literals
from dlx_chat.nlu.rule_based import RuleBasedNlu
from dlx_dialogue import deserialize_act, serialize_act, validate_constraint

REQUESTS = list(nlu_requests.read_requests())
EXTREME_WORDS = [
    *("0", "-5", "1e999", "9" * 30, "24:59", "99:99", "31/02", "0000-00-00", "9999-12-31", "0th"),
    *("last 999 years", "quarter to 0", "½", "३०", "北京", "İ", "🙂", "(((", "\0"),
]


@pytest.fixture(scope="module")
def parse_text(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")

    @functools.cache
    def load_table(table):
        domain = nlu_requests.create_domain(table, directory)
        return domain, RuleBasedNlu(domain)

    def parse_text(table, context, text):
        domain, nlu = load_table(table)
        return domain, nlu(text, nlu_requests.build_move(context, domain))[0].act

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(literals, "get_today", lambda: nlu_requests.TODAY)
        yield parse_text


@pytest.mark.parametrize("table", sorted({request.table for request in REQUESTS}))
def test_requests_are_parsed_as_labelled(parse_text, table):
    requests = [request for request in REQUESTS if request.table == table]

    actual = {r: nlu_requests.format_act(parse_text(table, r.context, r.text)[1]) for r in requests}

    assert actual == {request: nlu_requests.parse_label(request.expected) for request in requests}


def test_random_word_sequences_give_valid_constraints(parse_text):
    rng = random.Random(0)
    words_by_table = collections.defaultdict(EXTREME_WORDS.copy)
    for request in REQUESTS:
        words_by_table[request.table] += request.text.split()
    for request in REQUESTS:
        words = words_by_table[request.table]
        for _ in range(2):
            text = " ".join(rng.choices(words, k=rng.randint(1, 12)))
            domain, act = parse_text(request.table, request.context, text)
            for constraint in filter(None, (item.to_constraint() for item in act.items)):
                validate_constraint(domain, constraint)
            assert deserialize_act(serialize_act(act)) == act, text


def test_interval_ends_at_the_last_valid_date(parse_text):
    _, act = parse_text("flight", "hello", "around 9999-12-31")

    assert nlu_requests.format_act(act) == {"date>=9999-12-28", "date<=9999-12-31"}


@pytest.mark.parametrize("padding", [" " * 584, "oh " * 118], ids=["characters", "tokens"])
def test_text_beyond_a_limit_is_reported_and_no_number_is_cut(parse_text, padding):
    _, act = parse_text("product", "hello", f"red {padding} under 1000000")

    assert nlu_requests.format_act(act) == {"colour=red", "unapplied:1000000..."}
