"""The two kinds of stochastic policy that the agents share."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from ..blocks.buffers._fields import Batch
from ..blocks.gaussians import LOG_SQRT_2PI
from ..envs._compound_spaces import MultiDiscrete
from ..envs.spaces import Space
from ._layers import Mlp, NewNetwork
from ._rng import BatchedRng


class StochasticActor(nn.Module):
    """Categorical, or a Gaussian with a learned std, for agents that learn from log-probabilities.

    The Gaussian is not bounded. The collector clips what it sends, and stores what was drawn.
    A MultiDiscrete action is several independent choices, whose log-probabilities add up.
    """

    def __init__(
        self,
        rng: BatchedRng,
        sizes: Sequence[int],
        action_space: Space,
        gaussian_log_prob: Callable[..., Tensor],
        new: NewNetwork = Mlp.new,
    ) -> None:
        super().__init__()
        self.net = new(rng, sizes, "tanh", output_gain=0.01)  # starts out nearly uniform
        self.rng, self.gaussian_log_prob = rng, gaussian_log_prob
        self.space, self.discrete = action_space, action_space._discrete
        if not self.discrete:
            # At a std of 1, so much is clipped that the best mean can lie beyond a bound.
            start = torch.full((len(rng), 1, action_space.size), math.log(0.5), device=rng.device)
            self.log_std = nn.Parameter(start)

    def sample(self, obs: Tensor) -> Batch:
        out = self.net(obs)
        if isinstance(self.space, MultiDiscrete):
            log_probs = self.space._logits(out).log_softmax(-1)
            cumulative = log_probs.exp().cumsum(-1)
            # Scaled by the total, since rounding must not reach an option that a choice lacks.
            u = self.rng.uniform(*log_probs.shape[1:-1], 1) * cumulative[..., -1:]
            action = (cumulative[..., :-1] <= u).sum(-1)
            return {"action": action, "log_prob": gather_actions(log_probs, action).sum(-1)}
        if self.discrete:
            # Actions before the batch: torch's kernels are slow along a short last axis.
            log_probs = out.mT.log_softmax(-2)
            cumulative = log_probs.exp().cumsum(-2)[:, :-1]
            action = (cumulative <= self.rng.uniform(1, obs.shape[1])).sum(-2)
            return {"action": action, "log_prob": gather_actions(log_probs.mT, action)}
        action = out + self.log_std.exp() * self.rng.normal_like(out)
        return {"action": action, "log_prob": self._gaussian(action, out)}

    def evaluate_actions(self, obs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability of each action, and the entropy of the policy where it was taken."""
        out = self.net(obs)
        if isinstance(self.space, MultiDiscrete):
            log_probs = self.space._logits(out).log_softmax(-1)
            entropy = -(log_probs.exp() * log_probs).sum((-2, -1))
            return gather_actions(log_probs, action).sum(-1), entropy
        if self.discrete:
            log_probs = out.mT.log_softmax(-2)
            entropy = -(log_probs.exp() * log_probs).sum(-2)
            return log_probs.gather(-2, action[..., None, :])[..., 0, :], entropy
        entropy = (self.log_std + LOG_SQRT_2PI + 0.5).sum(-1).expand(out.shape[:-1])
        return self._gaussian(action, out), entropy

    def _gaussian(self, action: Tensor, mean: Tensor) -> Tensor:
        return self.gaussian_log_prob(action, mean, self.log_std.expand_as(mean))


class SquashedGaussianActor(nn.Module):
    """tanh of a Gaussian, for agents whose gradient passes through the action."""

    def __init__(
        self,
        rng: BatchedRng,
        sizes: Sequence[int],
        squashed_log_prob: Callable[..., Tensor],
        new: NewNetwork = Mlp.new,
    ) -> None:
        super().__init__()
        self.net = new(rng, [*sizes[:-1], 2 * sizes[-1]])
        self.rng, self.squashed_log_prob = rng, squashed_log_prob

    def sample(self, obs: Tensor) -> Tensor:
        loc, scale, noise = self._loc_scale_noise(self.net(obs))
        return (loc + scale * noise).tanh()

    def sample_with_log_prob(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        # A log-probability may refuse NaN, which would stop every seed. The seed that has one is
        # still found out, by its next action.
        loc, scale, noise = self._loc_scale_noise(self.net(obs).nan_to_num())
        pre_tanh = loc + scale * noise
        return pre_tanh.tanh(), self.squashed_log_prob(pre_tanh, loc, scale).sum(-1)

    def _loc_scale_noise(self, out: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        loc, log_scale = out.chunk(2, -1)
        return loc, log_scale.clamp(-20, 2).exp(), self.rng.normal_like(loc)


def gather_actions(per_action: Tensor, action: Tensor) -> Tensor:
    """The entry of `[..., actions]` that each action selects."""
    return per_action.gather(-1, action[..., None])[..., 0]
