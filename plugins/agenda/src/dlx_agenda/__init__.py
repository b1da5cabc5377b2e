"""The PyDial benchmark (Casanueva et al., 2017) as a dlx plugin.

The simulator's rules are small numba functions on records, in `common`, `system`, `user` and
`channel`. `turn_loop` connects them. With `NUMBA_DISABLE_JIT=1` they run as plain Python.
Labels such as U14 and S39 refer to `docs/user-rules.md` and `docs/system-rules.md` of this plugin.
"""

import dlx

dlx.require_plugin("dialogue")
