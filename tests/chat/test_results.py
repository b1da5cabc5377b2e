"""Lists, orders, references and relaxation by acts, on a table small enough to check by hand."""

import json

import pytest
from chat.campsites import make_run, write_domain

import dlx
import dlx_chat
from dlx_chat import Constraint, DialogueAct, Item, Move, Reference, SortKey, Unapplied

HEADER = ["name", "town", "price", "stars", "parking", "opens", "tags", "phone"]
ROWS = [
    ["Ash", "Leeds", "£40", "3", "yes", "08:00", "quiet, garden", "0101"],
    ["Birch", "Leeds", "£25", "2", "no", "09:30", "quiet", "0102"],
    ["Cedar", "York", "£90", "5", "yes", "07:00", "garden, spa", "0103"],
    ["Dale", "Leeds", "£30", "4", "", "10:00", "spa", "0104"],
    ["Elm", "York", "", "1", "no", "11:00", "quiet, spa", "0105"],
]
CHEAPER, LEEDS = (SortKey("price"),), Item("town", "Leeds")


def load_hotels(directory, rows=ROWS, **config):
    config = {"entity": "hotel", "search": ["town"], "details": HEADER[2:]} | config
    directory.mkdir(exist_ok=True)
    domain_directory = write_domain(directory / "domain", [HEADER, *rows], **config)
    return dlx_chat.load(
        make_run(directory / "run", domain_directory, {"simulator.environment": 1})
    )


@pytest.fixture(scope="module")
def hotels(tmp_path_factory):
    return load_hotels(tmp_path_factory.mktemp("hotels"))


def inform(*items, **options):
    return DialogueAct("inform", items, **options)


def constrain(slot, operator, *values):
    return Item(slot, Constraint(slot, operator, values))


def refer_to(*reference):
    return inform(references=(Reference(*reference),))


def send_acts(conversation, *acts):
    return [conversation.hear(act) for act in acts][-1]


@pytest.mark.parametrize(
    ("acts", "expected"),
    [
        (
            [
                inform(
                    LEEDS,
                    Item("parking", "yes"),
                    constrain("stars", ">", "2"),
                    constrain("opens", "<", "09:00"),
                )
            ],
            "How about Ash? It has parking and 3 stars, and opens at 08:00. Its town is Leeds.",
        ),
        (
            [inform(LEEDS, count=2, sort=CHEAPER)],
            "I have 3 matches. Here are 2: Birch (price £25) and Dale (price £30). "
            "For each, the town is Leeds.",
        ),
        (
            [inform(Item("stars", "5"), count=3)],
            "How about Cedar? It has 5 stars. It is the only match.",
        ),
        (
            [inform(Item("town", "York"), constrain("price", "<", "35"), Item("tags", "garden"))],
            "Sorry, I have no hotel where the town is York, the tags include garden and the price "
            "is under £35. The closest I have is £90. Shall I drop the condition on price?",
        ),
        (
            [inform(Item("town", "Hull"))],
            "Sorry, I have no hotel where the town is Hull. For town, I have Leeds and York. "
            "Shall I drop the condition on town?",
        ),
        (
            [inform(LEEDS, count=2), DialogueAct("request", (Item("phone"),))],
            "The phone number of Ash is 0101. The phone number of Birch is 0102.",
        ),
        (
            [inform(LEEDS, count=3), inform(references=(Reference("all"),), relative=CHEAPER)],
            "Of those, Birch has the lowest price. Its price is £25.",
        ),
        (
            [inform(sort=CHEAPER), inform(relative=CHEAPER)],
            "Sorry, of the matches, Birch has the lowest price.",
        ),
        (
            [
                inform(count=2, sort=CHEAPER),
                inform(constrain("stars", ">", "2"), references=(Reference("all"),)),
            ],
            "How about Dale? It has 4 stars. Its price is £30.",
        ),
        (
            [inform(Item("town", "York"), Item("stars", "2")), DialogueAct("negate")],
            "Sorry, I have no hotel with 2 stars where the town is York. "
            "Shall I drop the condition on town?",
        ),
        (
            [DialogueAct("confirm", (Item("name", "Dale"), Item("parking", "yes")))],
            "I have no information on parking for Dale.",
        ),
        (
            [inform(LEEDS, unapplied=(Unapplied("near the {station}"),))],
            'I could not take "near the {station}" into account. How about Ash? Its town is Leeds.',
        ),
        (
            [inform(LEEDS, constrain("tags", "<", "spa"))],
            'I could not take "tags<spa" into account. How about Ash? Its town is Leeds.',
        ),
    ],
)
def test_reply_text(hotels, acts, expected):
    assert send_acts(hotels.start(), *acts).text == expected


def test_relative_request_offers_the_closest_match_and_stays_in_force(hotels):
    conversation = hotels.start()

    assert send_acts(conversation, inform(LEEDS), inform(relative=CHEAPER)).offered_rows == (3,)
    assert Constraint("price", "<", ("40",)) in conversation.get_constraints()
    assert conversation.hear(DialogueAct("reqalts")).offered_rows == (1,)
    assert conversation.hear(inform(relative=CHEAPER)).move.act.type == "no_match"


def test_relative_request_lapses_if_it_would_prevent_a_match(hotels):
    conversation = hotels.start()

    reply = send_acts(
        conversation, inform(LEEDS), inform(relative=CHEAPER), inform(Item("town", "York"))
    )

    assert reply.offered_rows == (2,)
    assert conversation.get_constraints() == [Constraint("town", "=", ("York",))]


def test_accepted_relaxation_drops_only_that_bound_and_offers_the_closest(hotels):
    conversation = hotels.start()
    request = inform(LEEDS, constrain("stars", "<", "9"), constrain("stars", ">", "4"))

    assert send_acts(conversation, request, DialogueAct("affirm")).offered_rows == (3,)
    assert {*map(str, conversation.get_constraints())} == {"town=Leeds", "stars<9"}


def test_previous_steps_back_through_the_offers(hotels):
    conversation = hotels.start()
    send_acts(conversation, inform(LEEDS), DialogueAct("reqalts"), DialogueAct("reqalts"))

    replies = [conversation.hear(refer_to("previous")) for _ in range(3)]

    assert [reply.offered_rows for reply in replies] == [(1,), (0,), ()]
    assert replies[-1].move.note == "no_referent"


def test_earlier_offer_that_breaks_a_later_constraint_is_described_but_not_offered(hotels):
    reply = send_acts(
        hotels.start(), inform(LEEDS), inform(Item("town", "York")), refer_to("ordinal", 0)
    )

    assert (reply.move.act.type, reply.move.row, reply.offered_rows) == ("answer", 0, ())


def test_context_is_the_question_that_the_text_answers(hotels):
    conversation = hotels.start()

    conversation.say("yes", context=Move(DialogueAct("confirm", (Item("town", "Hull"),))))
    assert conversation.get_constraints() == [Constraint("town", "=", ("Hull",))]
    reply = conversation.say(
        "the phone?", context=Move(DialogueAct("offer", (Item("name", "Elm"),)))
    )
    assert (reply.requested_slots, reply.text) == (("phone",), "The phone number of Elm is 0105.")


@pytest.mark.parametrize("act_type", ["request", "confirm", "select", "offer", "no_match", "bye"])
@pytest.mark.parametrize("text", ["pardon?", "yes", "flurb", "goodbye"])
def test_context_without_items_and_goodbye_keep_the_state(hotels, act_type, text):
    conversation = hotels.start()
    conversation.hear(inform(LEEDS))

    conversation.say(text, context=Move(DialogueAct(act_type)))
    restored = hotels.restore(json.loads(json.dumps(conversation.save())))
    restored.say("hello")

    assert restored.get_constraints() == [Constraint("town", "=", ("Leeds",))]


def test_context_with_an_unknown_entity_is_not_answered_with_another(hotels):
    conversation = hotels.start()
    conversation.hear(inform(LEEDS))

    reply = conversation.say(
        "the phone?", context=Move(DialogueAct("offer", (Item("name", "Oak"),)))
    )

    assert reply.move.act.type != "answer"
    with pytest.raises(dlx.InputError, match="row = 5"):
        conversation.say("yes", context=Move(DialogueAct("reqmore"), 5))


def test_saved_conversation_survives_an_edit_of_the_table(hotels, tmp_path):
    conversation = hotels.start()
    send_acts(conversation, inform(LEEDS), DialogueAct("reqalts"))
    ash, birch, _, dale, elm = ROWS
    edited_rows = [elm, [*birch[:1], "York", *birch[2:]], dale, [*ash[:-1], "0999"]]
    edited, saved = load_hotels(tmp_path, edited_rows), json.loads(json.dumps(conversation.save()))

    request = DialogueAct("request", (Item("phone"),), references=(Reference("ordinal", 0),))
    assert edited.restore(saved).hear(request).text == "The phone number of Ash is 0999."
    # Birch, the latest offer, is no longer in Leeds.
    assert edited.restore(saved).hear(DialogueAct("repeat")).offered_rows == (3,)


def test_saved_conversation_is_rejected_if_its_entity_is_gone(hotels, tmp_path):
    conversation = hotels.start()
    conversation.hear(inform(LEEDS))

    with pytest.raises(dlx.InputError, match='"Ash" is no longer in the table'):
        load_hotels(tmp_path, ROWS[1:]).restore(conversation.save())


def test_overridden_templates_get_noun_phrases(tmp_path):
    wording = {
        "offer": "Try {name}, with {facts}.",
        "fact_price": "rooms at {value}",
        "no_match": "No {entity} has {facts}.",
    }
    conversation = load_hotels(tmp_path, wording=wording).start()

    reply = conversation.hear(inform(LEEDS, constrain("price", ">", "30")))
    assert reply.text == "Try Ash, with town Leeds and rooms at £40."
    assert conversation.say("price?").text == "Ash has rooms at £40."
    assert conversation.hear(inform(Item("town", "Hull"))).text.startswith(
        "No hotel has town Hull and"
    )
