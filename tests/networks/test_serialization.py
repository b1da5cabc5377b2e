import re

import numpy as np
import pytest
import torch

import dlx
from dlx_networks.serialization import load_tensors


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"weight": np.ones((1, 3))}, '"weight" has shape (1, 3); expected shape (2, 3)'),
        ({}, '"weight" has no value; expected shape (2, 3)'),
        ({"bias": np.ones(2), "weight": np.ones((2, 3))}, '"bias" has shape (2,); expected no'),
    ],
    ids=["broadcastable shape", "missing", "unexpected"],
)
def test_mismatched_checkpoint_error_names_tensor_and_shapes(arrays, message):
    with pytest.raises(dlx.InputError, match=re.escape(message)):
        load_tensors({"weight": torch.zeros(2, 3)}, arrays)
