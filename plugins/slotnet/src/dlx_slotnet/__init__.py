"""A domain-independent state encoder, and a network that shares its weights between slots."""

import dlx

dlx.require_plugin("dialogue")
