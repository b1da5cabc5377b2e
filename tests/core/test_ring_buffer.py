import numpy as np

import dlx


def test_ring_buffer_keeps_latest_transitions_for_any_batch_size():
    rng, buffer, added_count = np.random.default_rng(0), dlx.TransitionRing(10), 0
    for batch_size in rng.integers(1, 25, size=40):
        numbers = np.arange(added_count, added_count + batch_size)
        written_indices = buffer.add(dlx.Transitions._make([numbers] * 8))
        added_count += batch_size

        assert sorted(buffer.take(np.arange(len(buffer))).action) == list(range(added_count))[-10:]
        assert buffer.take(written_indices).action.tolist() == numbers[-10:].tolist()
