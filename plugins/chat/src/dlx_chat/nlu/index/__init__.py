"""NLU layer 2, built once per domain: the concepts of its columns, and its phrases."""
