"""Building components, collecting rollouts, training and evaluation."""
