"""`dlx serve --learn`: ε-safe exploration in the server, and training in a child process."""

import dlx

dlx.require_plugin("offline")
dlx.require_plugin("safe-transfer")
