"""A trained policy with a memory. It refuses an observation that comes without its past."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

import torch
from torch import Tensor

from ..blocks._nested import Nested
from ..blocks.buffers._fields import Batch
from ._gru import Gru
from ._layers import Mlp
from ._policy import OneSeed, Policy

if TYPE_CHECKING:
    from ._attached import AttachedPolicy


class RecurrentPolicy(Policy):
    """Its state is a `Policy`'s, whose one network is the encoder, with three more on top."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        super().__init__(state)
        gru, actor, critic = state["recurrent"]
        self._gru, self._head = Gru(gru), Mlp(actor, "tanh")
        self._critic, self._hidden_size = Mlp(critic, "tanh"), self._gru.size

    @classmethod
    def _on_top_of(cls, encoder: Policy, networks: Sequence[Sequence[Tensor]]) -> Self:
        """`networks` holds the weights of the GRU, the actor and the critic."""
        weights = [[x.detach().to("cpu", copy=True) for x in own] for own in networks]
        policy = cls({**encoder._state, "recurrent": weights})
        policy._networks = encoder._networks
        return policy

    def __repr__(self) -> str:
        return super().__repr__().replace("Policy", "Recurrent policy", 1)

    def __call__(self, obs: Nested) -> NoReturn:
        raise _needs_the_past(self.seeds[0])

    def value(self, obs: Nested) -> NoReturn:
        raise _needs_the_past(self.seeds[0])

    def __getitem__(self, seed: int) -> "RecurrentSeed":
        encoder, i = super().__getitem__(seed)._policy, self.seeds.index(seed)
        networks = [[x[i : i + 1] for x in own] for own in self._state["recurrent"]]
        return RecurrentSeed(self._on_top_of(encoder, networks))

    @torch.no_grad()
    @torch.autocast("cpu", enabled=False)
    def _step(self, obs: Nested, hidden: Tensor) -> Batch:
        """For `[seeds, batch, ...]` observations, and the hidden states from before them."""
        x = self._preprocess(self.observation_space._tensors(obs))
        like = self._gru.tensors()[0]
        hidden = self._gru(self._networks[0](x).to(like), hidden.to(like))
        value = self._critic(hidden)[..., 0] * self._state["reward_std"].to(like)
        return {"action": self._action(hidden), "value": value, "next_hidden": hidden}

    def _actor(self, x: Tensor) -> Tensor:
        return self._head(x)


class RecurrentSeed(OneSeed):
    """One seed's recurrent policy, which acts only through `attach`."""

    def __call__(self, obs: Nested) -> NoReturn:
        raise _needs_the_past(self._policy.seeds[0])

    def value(self, obs: Nested) -> NoReturn:
        raise _needs_the_past(self._policy.seeds[0])

    def attach(self, env: Any) -> "AttachedPolicy":
        """The Gymnasium environment, in a wrapper whose `act()` gives this policy's next action.

        The wrapper shows the policy every observation, and clears its memory at every reset.
        """
        from ._attached import AttachedPolicy

        return AttachedPolicy(env, self)


def _needs_the_past(seed: int) -> ValueError:
    return ValueError(
        "This policy has a memory, so one observation is not enough for it. Let it follow your "
        f"environment: env = run.policy[{seed}].attach(env), then env.reset() and "
        "env.step(env.act()). run.evaluate() and run.watch() see to that themselves."
    )
