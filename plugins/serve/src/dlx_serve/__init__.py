"""An HTTP server and a chat page for a dlx policy."""

import dlx

dlx.require_plugin("chat")
