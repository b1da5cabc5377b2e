"""NLU layer 1, which knows no domain: tokens, literals, spelling and the word lists."""
