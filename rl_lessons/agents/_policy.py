"""What training leaves: every seed's policy and critic, in a form that any agent can fill."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import torch
from torch import Tensor

from ..blocks._devices import moved
from ..blocks._nested import Nested, leaves
from ..blocks.errors import ShapeError
from ..envs._compound_spaces import MultiDiscrete
from ..envs._space_conversion import space_from_state
from ..envs.spaces import Space
from ._action_scale import ActionScale
from ._image_network import ImageNetwork, default_network
from ._job import TrainingJob
from ._layers import Mlp, Network
from ._migration import migrated
from ._networks import MakeNet, rebuilt, saved_form, with_weights
from ._normalizers import BatchedMeanStd, normalize_obs

__all__ = ["Policy"]


class Policy:
    """Trained policies, without their exploration noise. `rl.train` and `rl.load_run` make one.

    It takes raw observations, `[seeds, batch, ...]`, and gives actions in the environment's own
    units, on the observations' device. `policy[seed]` takes any observations and has no seed axis.
    A Dict's or a Tuple's observations are a dict or a tuple of such batches.
    """

    _hidden_size = 0  # it has no memory

    def __init__(self, state: Mapping[str, Any]) -> None:
        self._state = state = migrated(state)
        self.seeds: tuple[int, ...] = tuple(state["seeds"])
        self.observation_space = space_from_state(state["observations"])
        self.action_space = space_from_state(state["actions"], state["action_type"])
        self._scale = ActionScale.from_state(self.action_space, state.get("action_scale"))
        self._networks: list[Network] = []  # the actor, and then the critics
        if "modules" not in state:  # the user's are code, which a state never holds
            space, activation = self.observation_space, state["activation"]
            self._set_networks(default_network(space, x, activation) for x in state["networks"])

    def _set_networks(self, networks: Iterable[Network]) -> None:
        self._networks = [network.requires_grad_(False).eval() for network in networks]

    def _use_network(self, make_net: MakeNet | None) -> None:
        """Give a saved policy the function that it was trained with."""
        if make_net is None:
            return
        if "modules" not in self._state:
            raise ValueError("This run has the library's own networks. Leave out network=.")
        parts = zip(self._state["modules"], self._state["networks"], strict=True)
        self._set_networks(rebuilt(make_net, self.observation_space, *part) for part in parts)

    @classmethod
    def _from_job(
        cls,
        job: TrainingJob,
        output: Literal["scores", "mean", "pre_tanh"],
        actor: Network,
        critics: Sequence[Network] = (),
        obs_rms: BatchedMeanStd | None = None,
        reward_std: Tensor | None = None,
    ) -> Self:
        """Without critics, the actor's scores are action values."""

        def snapshot(x: Tensor) -> Tensor:
            return x.detach().to("cpu", copy=True)

        statistics = [] if obs_rms is None else [obs_rms.mean, obs_rms.var]
        reward_std = torch.ones(job.num_seeds, 1) if reward_std is None else reward_std
        networks = [actor, *critics]
        weights = [[snapshot(x) for x in network.tensors()] for network in networks]
        if isinstance(actor, Mlp | ImageNetwork):
            kind: dict[str, Any] = {"activation": actor.activation}
        else:
            networks = list(map(with_weights, networks, weights))
            kind = {"modules": list(map(saved_form, networks))}
        policy = cls(
            {
                "seeds": list(job.collector.seeds),
                "observations": job.observation_space._state(),
                "actions": job.action_space._state(),
                "action_type": job.action_space._dtype.name,
                "action_scale": job.action_scale.state(),
                "wrapper_statistics": job.collector._statistics(),
                "episode_length": int(job.collector._last_lengths.max()),
                "output": output,
                **kind,
                "networks": weights,
                "obs_rms": list(map(snapshot, statistics)),
                "reward_std": snapshot(reward_std),
            }
        )
        if "modules" in kind:
            policy._set_networks(networks)
        return policy

    def __repr__(self) -> str:
        spaces = f"{self.observation_space} to {self.action_space}"
        return f"<Policy of {len(self.seeds)} seeds, from {spaces}>"

    @torch.autocast("cpu", enabled=False)
    def __call__(self, obs: Nested) -> Tensor:
        """The most likely action, or the median of a continuous one."""
        obs = self.observation_space._tensors(obs)
        return moved(self._action(self._preprocess(obs)), leaves(obs)[0].device)

    def _step(self, obs: Nested, hidden: Tensor) -> dict[str, Tensor]:
        """The action and the next hidden state, which is empty unless the policy is recurrent."""
        return {"action": self(obs), "next_hidden": hidden}

    def _action(self, x: Tensor) -> Tensor:
        action, space = self._scale(self._unscaled_action(x)), self.action_space
        if space._discrete:
            return action
        return space._clip(action if space._dtype.kind == "f" else action.round())

    def _actor(self, x: Tensor) -> Tensor:
        return self._networks[0](x)

    @torch.autocast("cpu", enabled=False)
    def value(self, obs: Nested) -> Tensor:
        """What the critic expects from here, `[seeds, batch]`, in the environment's rewards."""
        if not self._state.get("has_values", True):
            raise ValueError("This policy only imitates, so it has no values. Use run.evaluate().")
        x = self._preprocess(obs := self.observation_space._tensors(obs))
        (actor, *critics), device = self._networks, leaves(obs)[0].device
        if not critics:
            return moved(actor(x).amax(-1), device)
        takes_action = critics[0].num_inputs > self.observation_space.size
        inputs = (x, self._unscaled_action(x)) if takes_action else (x,)
        values = torch.stack([critic(*inputs)[..., 0] for critic in critics]).amin(0)
        return moved(values * self._state["reward_std"].to(values), device)

    def __getitem__(self, seed: int) -> "OneSeed":
        if seed not in self.seeds:
            raise IndexError(f"There is no seed {seed!r}. The seeds are {list(self.seeds)}.")
        own, state = slice(i := self.seeds.index(seed), i + 1), self._state
        parts: dict[str, Any] = {
            "seeds": [seed],
            "networks": [[x[own] for x in weights] for weights in state["networks"]],
            "obs_rms": [x[own] for x in state["obs_rms"]],
            "reward_std": state["reward_std"][own],
        }
        if "wrapper_statistics" in state:
            parts["wrapper_statistics"] = state["wrapper_statistics"][own]
        policy = Policy({**state, **parts})
        if "modules" in state:
            pairs = zip(self._networks, parts["networks"], strict=False)
            policy._set_networks(with_weights(network, weights, own) for network, weights in pairs)
        return OneSeed(policy)

    def _preprocess(self, obs: Nested) -> Tensor:
        if not self._networks:
            raise ValueError(
                "This policy was trained with network=, and a run's folder holds no code. Pass the "
                "same function again: rl.load_run(folder, network=make_net)."
            )
        space, batch = self.observation_space, leaves(obs)[0].shape[1:2]

        def checked(part: Space, name: str, x: Tensor) -> Tensor:
            if not batch or x.shape != (len(self.seeds), *batch, *part.shape):
                expected = ", ".join(map(str, [len(self.seeds), "batch", *part.shape]))
                raise ShapeError(
                    f"{name} has shape {list(x.shape)}, but must be [{expected}], with seeds "
                    f"first. For one seed and any observations, use policy[{self.seeds[0]}](obs)."
                )
            part._check_values(name, x := x.detach().cpu())
            return x

        x = space._features(space._each(checked, obs))
        if statistics := self._state["obs_rms"]:
            x = space._map_vector(lambda floats: normalize_obs(floats, *statistics), x)
        if "activation" in self._state and not space._images:
            return x.to(next(self._networks[0].parameters()).dtype)
        return x

    def _unscaled_action(self, x: Tensor) -> Tensor:
        out = self._actor(x)
        if isinstance(self.action_space, MultiDiscrete):
            out = self.action_space._logits(out)
        if self._state["output"] == "scores":
            return out.argmax(-1)
        if self._state["output"] == "pre_tanh":
            return out[..., : self.action_space.size].tanh()
        return out


class OneSeed:
    """One seed's policy, for one observation or any batch of them."""

    _takes_batches = True

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def __call__(self, obs: Nested) -> Any:
        """Actions: a tensor for tensors, and otherwise numpy, ready for `env.step`."""
        action, space = self._apply(self._policy, obs), self._policy.observation_space
        if all(leaves(space._each(lambda _, __, x: isinstance(x, Tensor), obs))):
            return action
        return self._policy.action_space._cast(action.numpy(force=True))[()]

    def value(self, obs: Nested) -> Tensor:
        return self._apply(self._policy.value, obs)

    def _apply(self, method: Any, obs: Nested) -> Tensor:
        space = self._policy.observation_space
        leading = space._leading(obs := space._tensors(obs))

        def batched(part: Space, name: str, x: Tensor) -> Tensor:
            if x.shape != (*leading, *part.shape):
                same = "" if part is space else ", after the same batch as the other parts"
                raise ShapeError(
                    f"{name} has shape {list(x.shape)}, but must end in {list(part.shape)}{same}."
                )
            return x.reshape(1, math.prod(leading), *part.shape)

        result = method(space._each(batched, obs))
        return result.reshape((*leading, *result.shape[2:]))
