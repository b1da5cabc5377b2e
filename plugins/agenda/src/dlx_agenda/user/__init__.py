"""The agenda-based simulated user."""
