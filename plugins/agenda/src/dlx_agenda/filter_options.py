"""The options of the built-in components of the kind `action_filter`."""

import attrs

import dlx
lazy from dlx_agenda.system import filter_rules
lazy from dlx_agenda.system.action_filters import ActionFilter, RuleFilter


@attrs.frozen
class Preconditions:
    """Excludes an action with nothing to refer to, and a goodbye before the user's."""

    def build(self, context: dlx.Context) -> ActionFilter:
        return RuleFilter(filter_rules.PRECONDITIONS)


@attrs.frozen
class QuestionLimit:
    """Excludes a third question about a slot between search results, and a third reqmore."""

    def build(self, context: dlx.Context) -> ActionFilter:
        return RuleFilter(filter_rules.QUESTION_LIMIT)


@attrs.frozen
class Responsiveness:
    """Excludes an action that ignores the user's question, acceptance, rejection or goodbye."""

    def build(self, context: dlx.Context) -> ActionFilter:
        return RuleFilter(filter_rules.RESPONSIVENESS)


@attrs.frozen
class Repetition:
    """Excludes repeating an offer, an answer or reqmore when the user has added nothing."""

    def build(self, context: dlx.Context) -> ActionFilter:
        return RuleFilter(filter_rules.REPETITION)


@attrs.frozen
class Redundancy:
    """Excludes a question about a known value, and a request when at most one row matches."""

    def build(self, context: dlx.Context) -> ActionFilter:
        return RuleFilter(filter_rules.REDUNDANCY)


ACTION_FILTERS: dict[str, type] = {
    "preconditions": Preconditions,
    "question-limit": QuestionLimit,
    "responsiveness": Responsiveness,
    "repetition": Repetition,
    "redundancy": Redundancy,
}
"""The options classes by component name, in the default order of priority."""
