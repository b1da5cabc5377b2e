"""Natural language generation (NLG): from a system act to text."""
