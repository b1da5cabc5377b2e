"""Quantile regression (Dabney et al., 2018) as a `head` component of the DQN learner."""
