import pytest
from chat.campsites import write_domain
from chat.labelled_sentences import find_nlu_errors, is_same_act, parse_act, parse_move

from dlx_chat.nlu.english.tokenizer import split_words
from dlx_chat.nlu.rule_based import RuleBasedNlu
from dlx_dialogue import read_domain_directory

HELLO = "hello()"
OFFER = "inform(name=Heron Reach, region=north, setting=lake)"
HOTEL_ROWS = [
    ["name", "type", "stars", "parking", "pricerange", "grade", "pickup", "dropoff"],
    ["The Place", "hotel", "4", "yes", "cheap", "A", "Leeds", "York"],
    ["Yes", "guesthouse", "2", "no", "moderate", "A-", "York", "Leeds"],
    ["Café Zoë", "guesthouse", "4", "no", "expensive", "B", "Hull", "Hull"],
]


@pytest.fixture(scope="module")
def campsite_domain(tmp_path_factory):
    directory = write_domain(
        tmp_path_factory.mktemp("campsites") / "domain",
        synonyms={"setting": {"coast": ["sea", "by the beach"]}},
        slot_synonyms={"dogs": ["pets"]},
    )
    return read_domain_directory(directory)


@pytest.fixture(scope="module")
def hotel_domain(tmp_path_factory):
    directory = tmp_path_factory.mktemp("hotels") / "domain"
    write_domain(directory, HOTEL_ROWS, entity="hotel", search=HOTEL_ROWS[0][1:])
    return read_domain_directory(directory)


def run_nlu(domain, text, system_act=HELLO):
    return RuleBasedNlu(domain)(text, parse_move(system_act, domain))


def assert_top_hypothesis(domain, system_act, text, expected):
    actual = run_nlu(domain, text, system_act)[0].act
    assert is_same_act(actual, parse_act(expected)), str(actual)


@pytest.mark.parametrize(
    ("system_act", "text", "expected"),
    [
        (HELLO, "by the beach, without pets", "inform(setting=coast, dogs=no)"),
        (HELLO, "a cabin but not in the mountains", "inform(shelter=cabin, setting!=mountain)"),
        (HELLO, "not north or south", "inform(region!=north/south)"),
        (HELLO, "it is worth a test, I forget", "null()"),
        (HELLO, "we are 2 adults", "inform()"),
        (HELLO, "under £30", "inform(price<30)"),
        (HELLO, "between 20 and 40 pounds", "inform(price>=20, price<=40)"),
        (HELLO, "a martian setting", "inform(setting=martian)"),
        (HELLO, "tell me about oter bend", "inform(name=Otter Bend)"),
        (HELLO, "", "null()"),
        ("request(price)", "20", "inform(price<=20)"),
        ("request(price)", "25 or more", "inform(price>=25)"),
        ("request(dogs)", "no, and a tent", "inform(dogs=no, shelter=tent)"),
        ("request(dogs)", "anything in the north", "inform(region=north)"),
        ("confirm(region=north)", "no south", "negate(region=south)"),
        ("select(region=north, region=east)", "the second", "inform(region=east)"),
        (OFFER, "are dogs allowed", "confirm(dogs=yes)"),
        (OFFER, "is there one with dogs", "inform(dogs=yes)"),
        (OFFER, "no", "reqalts()"),
        (OFFER, "I don't care about price and dogs", "inform(price=dontcare, dogs=dontcare)"),
        (OFFER, "let's start over", "restart()"),
        ("request(price)", "two hundred and fifty", "inform(price<=250)"),
        ("select(region=north, region=east)", "the first one", "inform(region=north)"),
    ],
)
def test_text_is_parsed_in_the_context_of_the_system_act(
    campsite_domain, system_act, text, expected
):
    assert_top_hypothesis(campsite_domain, system_act, text, expected)


@pytest.mark.parametrize(
    ("system_act", "text", "expected"),
    [
        (HELLO, "anywhere but the north", "inform(region!=north)"),
        (HELLO, "anything but a tent", "inform(shelter!=tent)"),
        ("request(region)", "anywhere but in the north", "inform(region!=north)"),
        (HELLO, "anywhere but it has to be a tent", "inform(region=dontcare, shelter=tent)"),
        (HELLO, "anywhere, but by a lake", "inform(region=dontcare, setting=lake)"),
        (HELLO, "not the north but the south", "inform(region=south)"),
    ],
)
def test_but_negates_a_value_only_in_an_exclusion_phrase(
    campsite_domain, system_act, text, expected
):
    assert_top_hypothesis(campsite_domain, system_act, text, expected)


@pytest.mark.parametrize(
    ("system_act", "text", "expected"),
    [
        (HELLO, "a guest house with four stars", "inform(type=guesthouse, stars=4)"),
        (HELLO, "one star", "inform(stars=1)"),
        (HELLO, "a guesthouse with one star", "inform(type=guesthouse, stars=1)"),
        (HELLO, "I need a hotel for 2", "inform()"),
        ("request(type)", "a hotel", "inform(type=hotel)"),
        (HELLO, "any price range", "inform(pricerange=dontcare)"),
        (HELLO, "moderately priced", "inform(pricerange=moderate)"),
        (HELLO, "the place should be cheap", "inform(pricerange=cheap)"),
        (HELLO, "tell me about the place", "inform(name=The Place)"),
        (HELLO, "cafe zoe", "inform(name=Café Zoë)"),
        ("confirm(stars=4)", "yes", "affirm()"),
        ("request(grade)", "a cheap one", "inform(pricerange=cheap)"),
        ("request(grade)", "A", "inform(grade=A)"),
        ("request(grade)", "A-", "inform(grade=A-)"),
        (HELLO, "pickup York, dropoff Leeds", "inform(pickup=York, dropoff=Leeds)"),
        ("request(pickup)", "Leeds", "inform(pickup=Leeds)"),
    ],
)
def test_ambiguous_words_match_values_only_in_context(hotel_domain, system_act, text, expected):
    assert_top_hypothesis(hotel_domain, system_act, text, expected)


def test_typo_lowers_the_confidence(campsite_domain):
    assert [confidence for _, confidence in run_nlu(campsite_domain, "forest")] == [1]
    assert [confidence for _, confidence in run_nlu(campsite_domain, "forrest")] == [0.85]


def test_ambiguity_splits_the_confidence_between_two_hypotheses(hotel_domain):
    first, second = run_nlu(hotel_domain, "Hull")

    assert (str(first.act), str(second.act)) == ("inform(pickup=Hull)", "inform(dropoff=Hull)")
    assert (first.confidence, second.confidence) == pytest.approx((0.7, 0.3))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("two hundred fifty, twenty-one or 1,200.5", "250 21 or 1200.5"),
        ("one thousand two hundred", "1200"),
        ("two hundred and fifty", "250"),
        ("two point five", "2.5"),
        ("between two hundred and three hundred", "between 200 and 300"),
        ("between two hundred and fifty and three hundred", "between 250 and 300"),
        ("under twenty and two stars", "under 20 and 2 stars"),
        ("twenty, five", "20 5"),
    ],
)
def test_cardinal_number_words_are_converted_to_digits(text, expected):
    assert split_words(text) == expected.split()


@pytest.mark.parametrize("text", ["the first one", "the second", "a cheap one", "one with dogs"])
def test_ordinals_and_the_pronoun_one_are_not_converted(text):
    assert split_words(text) == text.split()


def test_labelled_sentences_are_parsed_as_labelled(campsite_domain):
    errors, sentence_count = find_nlu_errors(RuleBasedNlu(campsite_domain), campsite_domain)

    assert sentence_count == 100
    assert errors == {}
