"""A quantile is the inner product of an action's outputs and the embedding of its level."""

import torch
from torch import nn


class ImplicitQuantileHead(nn.Module):
    def __init__(self, width, sample_count):
        super().__init__()
        self.width, self.sample_count = width, sample_count
        self.embedding = nn.Linear(width, width)

    def compute_quantiles(self, outputs, levels):  # [..., W], [N] -> [..., N]
        cosines = torch.cos(torch.pi * levels[:, None] * torch.arange(self.width))  # [N, W]
        return outputs @ self.embedding(cosines).relu().T

    def sample_levels(self):
        return torch.rand(self.sample_count)

    def scores(self, outputs):
        midpoints = (torch.arange(self.sample_count) + 0.5) / self.sample_count
        return self.compute_quantiles(outputs, midpoints).mean(dim=-1)

    def compute_losses(self, estimates, target):
        levels, outputs = (
            self.sample_levels(),
            estimates.online_q.gather_outputs(estimates.batch.action),
        )
        quantiles = self.compute_quantiles(outputs, levels)  # [B, N]
        with torch.no_grad():
            head = estimates.target_q.head
            next_quantiles = head.compute_quantiles(target.next_outputs, self.sample_levels())
        returns = target.reward[:, None] + target.discount[:, None] * next_quantiles  # [B, M]
        errors = returns[:, None, :] - quantiles[:, :, None]  # [B, N, M]
        losses = torch.maximum(levels[:, None] * errors, (levels[:, None] - 1) * errors)
        return losses.mean(dim=2).sum(dim=1), errors.detach().abs().mean(dim=(1, 2))
