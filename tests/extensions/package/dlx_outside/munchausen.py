"""Equation 2 of Vieillard et al. (2020)."""

import torch

from dlx_dqn.parts import TdTarget


class MunchausenTarget:
    def __init__(self, temperature, scale):
        self.temperature, self.scale = temperature, scale

    def compute_target(self, estimates):
        batch = estimates.batch
        executed_q = estimates.target_q.gather_outputs(batch.action)[:, 0]  # [B]
        # This is the temperature times the log-probability of the executed action.
        bonus = (executed_q - self.compute_soft_values(estimates.target_q)).clamp(-1, 0)
        next_values = self.compute_soft_values(estimates.next_target_q)
        return TdTarget(next_values[:, None], batch.reward + self.scale * bonus, batch.discount)

    def compute_soft_values(self, estimate):
        scores = estimate.compute_scores().float().masked_fill(~estimate.action_mask, -torch.inf)
        return self.temperature * (scores / self.temperature).logsumexp(dim=1)  # [B]
