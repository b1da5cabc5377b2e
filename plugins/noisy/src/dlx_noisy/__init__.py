"""Noisy linear layers for dlx."""
