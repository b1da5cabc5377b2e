"""Proximal policy optimization as a dlx plugin, with action masks and any `network`."""

import dlx

dlx.require_plugin("networks")
