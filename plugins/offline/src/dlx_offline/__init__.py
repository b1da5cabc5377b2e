"""Training from dialogue logs, by behaviour cloning and by conservative Q-learning."""

import dlx

dlx.require_plugin("dialogue")
dlx.require_plugin("dqn")
