"""NLU layer 4: the rules that fill a semantic frame. `rule_based` lists them in order."""
