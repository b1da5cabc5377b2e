"""The hooks that register the `safe-transfer` selector and the `trained` policy."""

import dlx
from dlx_safe_transfer.selector import SafeTransfer
from dlx_safe_transfer.trained import Trained


@dlx.hookimpl
def dlx_action_selectors() -> dict[str, type]:
    return {"safe-transfer": SafeTransfer}


@dlx.hookimpl
def dlx_policies() -> dict[str, type]:
    return {"trained": Trained}
