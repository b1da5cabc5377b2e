"""Prioritized experience replay (Schaul et al., 2016) as a dlx plugin."""
