"""Detection of Boolean slots from their values."""

import pytest

from dlx_dialogue import find_yes_no_indices


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (["No", "YES"], {}, (1, 0)),
        (["true", "false"], {}, (0, 1)),
        (["yes", "false"], {}, (None, None)),
        (["no", "yes", "maybe"], {"allow_partial": True}, (None, None)),
        (["y"], {}, (None, None)),
        (["y"], {"allow_partial": True}, (0, None)),
        (["0", "1"], {"digits_only": True}, (1, 0)),
        (["no", "yes"], {"digits_only": True}, (None, None)),
    ],
)
def test_yes_no_indices_require_a_known_pair(values, options, expected):
    assert find_yes_no_indices(values, **options) == expected
