"""Budgeted safe RL: the best return whose pessimistic expected cost is within a budget."""
