"""The component kinds of the NLU and the NLG."""

import dlx


@dlx.hookimpl
def dlx_component_kinds() -> dict[str, str]:
    return {
        "understanding": "NLU: parses a user's utterance into dialogue acts.",
        "wording": "NLG: generates the utterance for a system act.",
    }
