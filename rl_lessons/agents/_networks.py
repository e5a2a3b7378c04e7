"""`network=`: the user's module as an agent's actor and critics, and in a saved policy."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..envs._compound_spaces import MultiDiscrete
from ..envs._space_conversion import with_types
from ..envs.spaces import Space
from ._image_network import image_network_builder
from ._job import TrainingJob
from ._layers import Mlp, Network, NewNetwork
from ._rng import BatchedRng
from ._user_module import MakeNet, check_make_net, example
from ._user_stack import SeedModules, UserNetwork

__all__ = [
    "MakeNet",
    "network_builder",
    "network_settings",
    "rebuilt",
    "saved_form",
    "with_weights",
]

_FEWEST_FEATURES = 16


class ActionCritic(nn.Module):
    """Q(obs, action), where the user's module knows only observations. As in DDPG, the action
    joins that module's outputs before the last hidden layer."""

    def __init__(self, encoder: UserNetwork, top: Mlp) -> None:
        super().__init__()
        self.encoder, self.top = encoder, top
        self.num_inputs = encoder.num_inputs + top.num_inputs - encoder.num_features

    def forward(self, obs: Tensor, action: Tensor) -> Tensor:
        return self.top(self.encoder(obs), action)

    def tensors(self) -> list[Tensor]:
        return [*self.encoder.tensors(), *self.top.tensors()]


def network_settings(settings: Mapping[str, Any], fields: Collection[str]) -> Mapping[str, Any]:
    """The user's network gets raw observations, unless `normalize_obs` is asked for."""
    if settings.get("network") is None:
        return settings
    check_make_net(settings["network"])
    return {"normalize_obs": False, **settings} if "normalize_obs" in fields else settings


def network_builder(
    job: TrainingJob,
    make_net: MakeNet | None,
    *,
    normalized: bool = False,
    imagined: bool = False,
    shared: bool = False,
) -> NewNetwork:
    """`Mlp.new`, or a function like it that builds a network for images, or the user's module.

    That one takes from `sizes` the number of outputs, and whether an action comes in too.
    With `shared`, the library's networks for images all have one encoder.
    """
    space = job.observation_space
    if imagined and space._images:
        raise ValueError(
            "imagination's model predicts the next observation with an MLP, which cannot draw "
            "images. Try sac, or wrap the environment in gymnasium.wrappers.FlattenObservation."
        )
    if make_net is None:
        return image_network_builder(space, shared) if space._images else Mlp.new

    def changed_type(part: Space, _: str) -> Any:
        if part.n or type(part) is MultiDiscrete:
            raise ValueError(
                "A network gets a Discrete observation as an index, which cannot be "
                + ("normalized. Leave out normalize_obs." if normalized else "imagined. Try sac.")
            )
        return part._dtype if part._images else "float32"

    if normalized or imagined:  # which leaves no whole numbers
        space = with_types(space, space._each(changed_type))

    def build(rng: BatchedRng, outputs: int) -> UserNetwork:
        seeds = rng.array(lambda generator: generator.integers(2**32)).tolist()
        modules = SeedModules(make_net, space, outputs, seeds)
        network = UserNetwork(modules, [x.to(job.device) for x in modules.initial_tensors()])
        if not any(p.requires_grad for p in network.parameters()):
            raise ValueError("The network has no parameter to train. Leave one layer unfrozen.")
        return network

    def new(rng: BatchedRng, sizes: Sequence[int], *_: Any, **__: Any) -> Network:
        inputs, hidden, outputs = sizes[0], sizes[-2], sizes[-1]
        if not (actions := inputs - space.size):
            return build(rng, outputs)
        features = min(max(space.size, _FEWEST_FEATURES), hidden)
        return ActionCritic(
            build(rng, features), Mlp.new(rng, [features + actions, hidden, outputs])
        )

    return new


def with_weights(
    network: Network, weights: Sequence[Tensor], seeds: slice = slice(None)
) -> Network:
    """The same kind of network with other weights, which may be for only some `seeds`."""
    return _assembled(_user_part(network).seed_modules[seeds], weights)


def saved_form(network: Network) -> dict[str, Any]:
    """Plain data from which `rebuilt` can make it again, and tell whether it has."""
    part = _user_part(network)
    modules = part.seed_modules
    return {
        "seeds": modules.seeds,
        "outputs": modules.outputs,
        "observation_type": modules.space._each(lambda part, _: part._dtype.name),
        "layout": modules.each[0].layout(),
        "example": _example_outputs(part),
    }


def rebuilt(
    make_net: MakeNet, space: Space, saved: Mapping[str, Any], weights: Sequence[Tensor]
) -> Network:
    check_make_net(make_net)
    space = with_types(space, saved["observation_type"])
    modules = SeedModules(make_net, space, saved["outputs"], saved["seeds"])
    problem = "network is not the function that this run was trained with"
    for old, new in itertools.zip_longest(saved["layout"], modules.each[0].layout()):
        if old != new:
            raise ValueError(f"{problem}: that one had {old}, where this one has {new}.")
    network = _assembled(modules, weights)
    got, expected = _example_outputs(_user_part(network)), saved["example"]
    if not torch.allclose(got, expected.to(got), rtol=1e-2, atol=1e-3, equal_nan=True):
        raise ValueError(f"{problem}: with the same weights, it gives other outputs.")
    return network


def _assembled(modules: SeedModules, weights: Sequence[Tensor]) -> Network:
    n = len(modules.each[0].tensors)
    network = UserNetwork(modules, weights[:n])
    return ActionCritic(network, Mlp(weights[n:], "relu")) if weights[n:] else network


def _user_part(network: Network) -> UserNetwork:
    return network.encoder if isinstance(network, ActionCritic) else network


@torch.no_grad()
def _example_outputs(network: UserNetwork) -> Tensor:
    modules = network.seed_modules
    x = modules.space._features(example(modules.space)).repeat(len(modules.seeds), 1, 1)
    return modules.run(network.tensors(), x, learning=False, call=0)[0]
