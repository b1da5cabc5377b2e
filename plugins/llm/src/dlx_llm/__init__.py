"""Natural language understanding by a language model at an OpenAI-compatible endpoint."""
