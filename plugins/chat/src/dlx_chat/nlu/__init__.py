"""Natural language understanding (NLU): from text to an n-best list of user acts.

`rule_based` is the entry point. Each of the layers `english`, `index`, `spans` and `rules` imports
only those before it.
"""
