"""The templates of the default NLG, and the validation of a domain's overrides."""

import string
from collections.abc import Iterator, Mapping

import dlx
from dlx_dialogue import Domain

# Each template's default text, and the placeholders that it may use besides {entity}.
DEFAULT_TEMPLATES = {
    "hello": ("Hello! What kind of {entity} are you looking for?", ""),
    "reqmore": ("Can I help with anything else?", ""),
    "bye": ("Goodbye!", ""),
    "help": ('You can choose by {slots}, or say "start over".', "slots"),
    "help_with_offer": (
        'You can ask for the {slots} of {name}, or say "anything else", "start over" or "bye".',
        "name slots",
    ),
    # Questions
    "request": ("Which {slot} would you like: {values}?", "slot values"),
    "examples": ("Which {slot} would you like? For example {values}.", "slot values"),
    "how_many": ("How many {slot} would you like: {values}?", "slot values"),
    "yes_or_no": ("What about {slot}: yes, no or either?", "slot values"),
    "confirm": ("So you want one {conditions}, is that right?", "slot value facts conditions"),
    "indifferent": ("So you don't mind about {slot}, is that right?", "slot"),
    "select": ("For {slot}, did you mean {values}?", "slot values"),
    # Results
    "offer": ("How about {name}? {description}", "name facts description"),
    "bare_offer": ("How about {name}?", "name"),
    "answer": ("{description}", "name facts description"),
    "bare_answer": ("It is called {name}.", "name"),
    "best": ("Of those, {name} {superlative}. {description}", "name superlative description"),
    "list": ("I have {total} matches. Here are {count}: {names}.", "total count names"),
    "full_list": ("I have {total} matches: {names}.", "total names"),
    "only_match": ("It is the only match.", ""),
    "no_match": ("Sorry, I have no {entity} {conditions}.", "facts conditions"),
    "no_entity": ("Sorry, I have no {entity} called {names}.", "names"),
    "no_better": ("Sorry, of the matches, {name} {superlative}.", "name superlative"),
    "no_more": ("I have no other {entity} like that, only {names}.", "names"),
    "alternatives": ("For {slot}, I have {values}.", "slot values"),
    "closest": ("The closest I have is {values}.", "slot values"),
    "relax": ("Shall I drop the condition on {slots}?", "slots count"),
    # The phrases of {facts}
    "fact": ("{slot} {value}", "slot value"),
    "has": ("{slot}", "slot"),
    "lacks": ("no {slot}", "slot"),
    "unknown": ("no {slot} on record", "slot"),
    # Prefixes
    "sorry": ("Sorry, I didn't understand that.", ""),
    "unavailable": ("Sorry, I could not process that. Please try again.", ""),
    "no_offer_yet": ("Let me find the right {entity} first.", ""),
    "no_referent": ("Sorry, I don't know which {entity} you mean.", ""),
    "unapplied": ('I could not take "{text}" into account.', "text"),
    "no_value": ('I have nothing on record for "{text}".', "text"),
    "yes": ("Yes.", ""),
    "no": ("No.", ""),
}
# These can be overridden for one slot: `request_area` replaces `request` for the slot `area`.
PER_SLOT_TEMPLATES = ("request", "confirm", "select", "fact", "has", "lacks")


class Templates:
    """`DEFAULT_TEMPLATES` with the overrides in `domain.wording`.

    Raises:
        dlx.SpecError: `domain.wording` has an unknown template or an invalid placeholder.
    """

    def __init__(self, domain: Domain) -> None:
        if problems := list(_validate_templates(domain)):
            raise dlx.SpecError(f"the [wording] table of {domain.source}", problems)
        self._entity, self._overrides = domain.entity, domain.wording
        self._texts = {name: text for name, (text, _) in DEFAULT_TEMPLATES.items()}
        self._texts.update(domain.wording)

    def find_override(self, *template_names: str) -> str | None:
        """Return the first of `template_names` that the domain overrides, if any."""
        return next((name for name in template_names if name in self._overrides), None)

    def fill(self, template_name: str, /, **placeholders: object) -> str:
        """Return the text of a template. Braces in the `placeholders` stay literal."""
        return self._texts[template_name].format(entity=self._entity, **placeholders)


def _get_allowed_placeholders(domain: Domain) -> Mapping[str, list[str]]:
    """Return the placeholders of every template that `domain` may override, by template name."""
    allowed = {name: ["entity", *names.split()] for name, (_, names) in DEFAULT_TEMPLATES.items()}
    for name in PER_SLOT_TEMPLATES:
        slots = domain.columns if name in ("fact", "has", "lacks") else domain.search
        allowed |= {f"{name}_{slot}": allowed[name] for slot in slots}
    return allowed


def _validate_templates(domain: Domain) -> Iterator[dlx.Problem]:
    """Yield a problem for each unknown template and invalid placeholder in `domain.wording`."""
    allowed = _get_allowed_placeholders(domain)
    for name, text in domain.wording.items():
        if name not in allowed:
            yield dlx.Problem(name, f"no such template. {dlx.format_suggestion(name, allowed)}")
            continue
        try:
            fields = [part[1:] for part in string.Formatter().parse(text) if part[1] is not None]
        except ValueError:
            message = f"unmatched brace in {text!r}. Write {{{{ or }}}} for a literal brace."
            yield dlx.Problem(name, message)
            continue
        for field, format_spec, conversion in fields:
            if field not in allowed[name] or format_spec or conversion:
                choices = ", ".join(f"{{{choice}}}" for choice in allowed[name])
                yield dlx.Problem(
                    name,
                    f"invalid placeholder {{{field}}} in {text!r}. "
                    f"Use {choices}, with no format spec or conversion.",
                )
