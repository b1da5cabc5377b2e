import collections

import pytest
from chat.random_user import check_random_table


@pytest.mark.parametrize(
    ("policy", "environment", "seeds"),
    [
        ("random", 3, range(4)),
        ("random", 4, range(4, 8)),
        ("handcrafted", 1, range(8, 11)),
        ("handcrafted-summary", 6, range(11, 14)),
    ],
)
def test_replies_are_grounded_on_random_tables(tmp_path, policy, environment, seeds):
    counts = sum(
        (check_random_table(tmp_path, seed, policy, environment, 35) for seed in seeds),
        collections.Counter(),
    )

    assert counts.keys() >= {"offer", "answer", "no_match", "no_more", "request"}
