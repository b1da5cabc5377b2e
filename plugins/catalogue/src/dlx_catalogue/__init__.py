"""The commands `dlx domain new`, which converts a table to a domain, and `dlx domain show`."""

import dlx

dlx.require_plugin("dialogue")
