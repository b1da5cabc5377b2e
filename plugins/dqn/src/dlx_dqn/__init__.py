"""Deep Q-learning as a dlx plugin, with replaceable networks, heads, targets and returns.

Other plugins may import `dlx_dqn.parts`.
"""

import dlx

dlx.require_plugin("networks")
