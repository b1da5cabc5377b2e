"""A recurrent policy, trained by backpropagation through whole dialogues."""

import numpy as np
import torch
from torch import nn

import dlx


class GruLearner:
    def __init__(self, options, context):
        self.options, self.rng = options, context.rng
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(context.rng.integers(2**63)))
            self.gru = nn.GRU(context.layout.size, options.hidden_size)
            self.output = nn.Linear(options.hidden_size, len(context.actions))
        self.modules = nn.ModuleList([self.gru, self.output])

    @torch.no_grad()
    def scores(self, turn):
        ids, initial = turn.dialogue_ids.tolist(), np.zeros(self.options.hidden_size, np.float32)
        hidden = torch.as_tensor(np.stack([turn.memory.get(key, initial) for key in ids]))
        (hidden,), _ = self.gru(torch.as_tensor(turn.features)[None], hidden[None])  # [D, H]
        turn.memory.update(zip(ids, hidden.numpy(), strict=True))
        logits = self.output(hidden).numpy()
        return self.rng.gumbel(logits) if turn.exploring else logits

    def compute_logits(self, transitions):
        lengths = np.bincount(transitions.dialogue_ids).tolist()
        dialogues = torch.as_tensor(transitions.features).split(lengths)
        return self.output(torch.cat([self.gru(features)[0] for features in dialogues]))  # [N, A]

    def learn(self, transitions, progress):
        returns = torch.as_tensor(dlx.compute_discounted_returns(transitions, 0.99))
        is_masked = torch.as_tensor(~transitions.legal)
        logits = self.compute_logits(transitions).masked_fill(is_masked, -torch.inf)
        actions = torch.as_tensor(transitions.action)
        losses = nn.functional.cross_entropy(logits, actions, reduction="none")
        parameters = [*self.modules.parameters()]
        gradients = torch.autograd.grad((losses * (returns - returns.mean())).mean(), parameters)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.data -= self.options.learning_rate * gradient

    def save(self):
        return {name: tensor.numpy().copy() for name, tensor in self.modules.state_dict().items()}

    def restore(self, state):
        self.modules.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
