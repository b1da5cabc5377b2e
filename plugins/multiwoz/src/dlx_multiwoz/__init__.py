"""The MultiWOZ dialogue-act benchmark of ConvLab-3 (Zhu et al., 2023) as a dlx plugin.

Rule numbers such as 5.12 refer to `docs/rules.md` of this plugin.
"""

import dlx

dlx.require_plugin("agenda")
dlx.require_plugin("dialogue")
