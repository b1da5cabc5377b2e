"""The state of one conversation, and its saved form."""
