"""Type aliases for the arrays and state that components exchange."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Bools = NDArray[np.bool_]
"""A boolean array."""

type Floats = NDArray[np.floating[Any]]
"""A floating-point array."""

type Ints = NDArray[np.int64]
"""An int64 array."""

type Seeds = NDArray[np.uint64]
"""A uint64 array of dialogue seeds."""


type StateDict = dict[str, Any]
"""A component's state: nested dictionaries whose leaves are numpy arrays or JSON values."""
