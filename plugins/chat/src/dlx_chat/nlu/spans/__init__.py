"""NLU layer 3, built once per utterance: its spans, each with all its meanings."""
