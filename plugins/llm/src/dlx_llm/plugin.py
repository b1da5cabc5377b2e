"""The options of the `understanding` component `llm`."""

import attrs

import dlx
lazy from dlx_dialogue import Domain, Nlu
lazy from dlx_llm.client import CompletionClient
lazy from dlx_llm.nlu import LlmNlu


@attrs.frozen(kw_only=True)
class LlmNluOptions:
    """NLU by a language model at an OpenAI-compatible endpoint, constrained by a JSON schema."""

    url: str = dlx.option(dlx.REQUIRED, "The API's base URL, such as http://127.0.0.1:8080/v1.")
    model: str = dlx.option(dlx.REQUIRED, "The name of the model at the endpoint.")
    key_variable: str = dlx.option("DLX_LLM_API_KEY", "The environment variable of the API key.")
    timeout: float = dlx.option(20.0, "The deadline of a turn, in seconds.", above=0, at_most=3600)
    temperature: float = dlx.option(0.0, "The sampling temperature.", at_least=0, at_most=2)
    max_tokens: int = dlx.option(512, "The maximum length of a completion.", at_least=1)

    def build(self, domain: Domain) -> Nlu:
        return LlmNlu(domain, CompletionClient(self))


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {"understanding": {"llm": LlmNluOptions}}
