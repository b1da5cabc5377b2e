"""The start-up work that the processes of `support.run_forked_script` share."""

import importlib

import numba

for module_name in ("support", "dlx_agenda.simulator", "dlx_dqn.learner"):
    importlib.import_module(module_name)

numba.njit(lambda: 0)()  # The first compilation loads numba's registries.
