import numpy as np

import dlx
from dlx.training.trainer import Trainer
from support import load_corridor_spec


def test_update_propagates_reward_backwards_through_dialogue():
    # The last turn is updated first: Q(1) = 10 / 2 = 5. Then Q(0) = (-1 + 0.8 * 5) / 2 = 1.5.
    trainer = Trainer(load_corridor_spec({"policy.step_size": 0.5, "policy.discount": 0.8}))
    positions, action_mask = np.eye(6, dtype=np.float32), np.ones((2, 3), dtype=bool)
    transitions = dlx.Transitions(
        features=positions[:2],
        legal=action_mask,
        action=np.array([2, 2]),
        reward=np.float32([-1, 10]),
        discount=np.float32([1, 0]),
        next_features=positions[1:3],
        next_legal=action_mask,
        last=np.array([False, True]),
    )

    trainer.components.policy.learn(transitions, trainer.progress)

    assert trainer.components.policy.save()["values"].tolist() == [[0, 0, 5], [0, 0, 1.5]]
