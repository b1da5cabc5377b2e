"""Training of several DQN runs as one batch, and of any DQN run on a GPU.

In shapes, R is the run count, K the update count of a rollout and P the parameter count.
"""
