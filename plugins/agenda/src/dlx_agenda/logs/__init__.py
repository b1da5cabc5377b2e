"""Recording simulated dialogues in a dialogue log, and replaying them."""
