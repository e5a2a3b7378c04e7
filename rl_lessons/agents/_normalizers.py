"""The library's running statistics, kept for each seed. A block can replace either formula."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ..blocks._devices import moved
from ..blocks._inputs import as_tensor
from ..blocks.normalization import RewardForwardFilter, RunningMeanStd
from ._job import TrainingJob

OBS_CLIP = 10.0


class BatchedMeanStd(RunningMeanStd):
    """Of `[seeds, features]`, from `[..., seeds, batch, features]`."""

    def __init__(self, seeds: int, features: int, merge_moments: Callable[..., Any] | None) -> None:
        super().__init__((seeds, 1, features))
        self._merge, self._merges_as_usual = merge_moments, merge_moments is None

    def update_batched(self, x: Tensor) -> None:
        self.update(x.transpose(-3, -2).reshape(-1, *self.mean.shape))

    def _update_from_moments(self, mean: Tensor, var: Tensor, n: float) -> None:
        if self._merge is None:
            return super()._update_from_moments(mean, var, n)
        count = self.count.item()
        merged = self._merge(
            self.mean, self.var, int(count) if count % 1 == 0 else count, mean, var, n
        )
        for buffer, new in zip((self.mean, self.var, self.count), merged, strict=True):
            buffer.copy_(as_tensor("The result of merge_moments", new).to(buffer.device))

    def normalize_batched(self, x: Tensor, clip: float = OBS_CLIP) -> Tensor:
        return normalize_obs(x, self.mean, self.var, clip)


class ObsMeanStd(BatchedMeanStd):
    """Of an agent's observations. It leaves images alone, since the network scales those."""

    def __init__(self, job: TrainingJob, merge_moments: Callable[..., Any] | None) -> None:
        self.space = job.observation_space
        super().__init__(job.num_seeds, max(self.space._floats, 1), merge_moments)
        self.to(job.device)

    def update_batched(self, x: Tensor) -> None:
        if self.space._floats:
            super().update_batched(self.space._vector(x))

    def normalize_batched(self, x: Tensor, clip: float = OBS_CLIP) -> Tensor:
        return self.space._map_vector(lambda x: normalize_obs(x, self.mean, self.var, clip), x)


def normalize_obs(x: Tensor, mean: Tensor, var: Tensor, clip: float = OBS_CLIP) -> Tensor:
    """`RunningMeanStd.normalize`, for statistics that broadcast over the batch."""
    z = (x.to(mean.device) - mean) / (var + 1e-8).sqrt()
    return z.clamp(-clip, clip).to(x.dtype).to(x.device)


class RewardNormalizer(nn.Module):
    """The running std of each seed's discounted sum of past rewards."""

    def __init__(
        self,
        job: TrainingJob,
        gamma: float,
        merge_moments: Callable[..., Any] | None,
        forward_filter: Callable[..., Tensor] | None,
    ) -> None:
        super().__init__()
        self.return_rms = BatchedMeanStd(job.num_seeds, 1, merge_moments)
        self.filter = RewardForwardFilter(gamma)
        self.filter.update(torch.zeros(job.num_seeds, job.num_envs))
        self._forward_filter = forward_filter
        self.to(job.device)

    def forward(self, rewards: Tensor, done: Tensor) -> Tensor:
        """`[T, seeds, envs]` rewards over that std, once they have been counted in it."""
        finite = rewards.nan_to_num()  # the statistics refuse NaN, which would stop every seed
        if self._forward_filter is None:
            sums = torch.stack([self.filter.update(*row) for row in zip(finite, done, strict=True)])
        else:
            running = self.filter.running
            # Such a function starts from 0, so the sum so far goes in as one more first row.
            padded = torch.cat(
                [moved(running, rewards.device, rewards.dtype)[None], finite]
            ).flatten(1)
            ends = torch.cat([torch.zeros_like(done[:1]), done]).flatten(1)
            sums = self._forward_filter(padded, ends, self.filter.gamma)[1:].view_as(rewards)
            running.copy_(torch.where(done[-1], 0, sums[-1]).to(running.device))
        self.return_rms.update_batched(sums.nan_to_num()[..., None])
        return rewards / self.std.to(rewards.dtype).to(rewards.device)

    @property
    def std(self) -> Tensor:
        """`[seeds, 1]`. While all the sums are the same there is no scale to go by, so it is 1."""
        var = self.return_rms.var[..., 0]
        return torch.where(var == 0, 1, (var + 1e-8).sqrt())
