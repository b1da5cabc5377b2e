"""Episodic natural actor-critic for dlx."""
