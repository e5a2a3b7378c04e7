"""Playing a policy, and keeping every step. Imported only when used."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...blocks._inputs import as_tensor, count
from ...blocks._nested import each, leaves
from ...blocks.errors import ShapeError
from .._copies import MOST_COPIES
from .._episodes import longest_episode, play
from ..collector import _RESULTS, Collector, resolved
from ..to_gymnasium import to_gymnasium
from ..world import World
from ._nests import joined, rows_of
from ._origin import Origin, origin_of

_MOST_EPISODES, _SIDE_BY_SIDE, _MOST_BYTES = 10**6, 1024, 16 * 10**9


def collected(
    env: Any, policy: Any, episodes: int, seed: int, max_steps: int | None, batched: bool
) -> tuple[Origin, list[dict[str, Any]]]:
    if not callable(policy):
        raise ValueError(
            "policy must be a function from an observation to an action, such as run.policy[0]; "
            f"got {policy!r:.60}."
        )
    if count("episodes", episodes) > _MOST_EPISODES:
        raise ValueError(f"episodes must be at most {_MOST_EPISODES:,}, got {episodes:,}.")
    if hasattr(policy, "attach"):  # a recurrent agent's, which must see its episode's past
        with Collector(env) as plain:
            is_world = isinstance(resolved(env), World)
            own = policy.attach(to_gymnasium(env) if is_world else plain._copies.wrapped[0][0])
            _, played = collected(own, lambda _: own.act(), episodes, seed, max_steps, False)
            return origin_of(plain), played
    remembers = hasattr(policy, "reset")
    side_by_side = isinstance(env := resolved(env), World) and not remembers
    envs = min(episodes, _SIDE_BY_SIDE) if side_by_side else 1
    found: list[dict[str, Any]] = []
    with Collector(env, seeds=[count("seed", seed, least=0)], envs=envs) as collector:
        if remembers and collector.envs > 1:
            raise ValueError(
                "A policy with reset() plays one episode at a time. Pass a single env."
            )
        origin = origin_of(collector)
        limit = longest_episode(collector) if max_steps is None else count("max_steps", max_steps)
        act, size = _acting(collector, policy, batched), 0
        while len(found) < episodes:
            laps, first = divmod(len(found), MOST_COPIES)  # so that no two seeds share a start
            collector._copies.restart((laps << 48) + first)
            if remembers:
                policy.reset()
            going = np.arange(collector.envs)[None] < episodes - len(found)
            found += (new := _one_round(collector, act, going, limit))
            size += sum(x.nbytes for episode in new for x in leaves(episode))
            if (expected := size * episodes // len(found)) > _MOST_BYTES:
                raise ValueError(
                    f"These episodes would take about {expected // 10**9:,} GB, and the limit is "
                    f"{_MOST_BYTES // 10**9}. Collect fewer."
                )
    cut = sum(not (x["terminated"][-1] or x["truncated"][-1]) for x in found)
    if cut and max_steps is None:
        logging.getLogger("rl_lessons").warning(
            "%s",
            f"{cut:,} of {episodes:,} episodes had not ended after {limit:,} steps, and were "
            "truncated there. To wait, pass max_steps=.",
        )
    return origin, found


def _acting(collector: Collector, policy: Any, batched: bool) -> Callable[[Any, np.ndarray], Any]:
    """The policy for all copies. It is never asked about one whose episode is over."""
    space = collector.action_space
    idle = torch.from_numpy(space._cast(np.zeros(space.shape)))

    def checked(answer: Any, *leading: int) -> Tensor:
        action = as_tensor("The policy's action", answer).detach().cpu()
        if action.shape != (expected := (*leading, *space.shape)):
            raise ShapeError(
                f"The policy gave an action of shape {list(action.shape)}, but it must be "
                f"{list(expected)}."
            )
        return action

    def act(obs: Any, going: np.ndarray) -> Tensor:
        own = np.flatnonzero(going)
        if batched:
            chosen = checked(policy(each(lambda x: x[0, own], obs)), len(own))
        else:
            arrays = each(lambda x: x[0].numpy(), obs)
            chosen = torch.stack([checked(policy(rows_of(arrays, i))) for i in own])
        if not space._discrete:
            chosen = chosen.double()
        elif not chosen.is_floating_point():
            chosen = chosen.long()
        actions = idle.to(chosen.dtype).expand(collector.envs, *space.shape).clone()
        actions[own] = chosen
        sent = collector._env_action(actions[None])
        # Clipped and rounded already, so that what is kept is what the environment got.
        return torch.from_numpy(space._cast(sent.numpy())).to(sent.dtype)

    return act


@torch.no_grad()
def _one_round(
    collector: Collector, act: Callable[..., Any], going: np.ndarray, limit: int
) -> list[dict[str, Any]]:
    rows, first = [], each(lambda x: x[0].numpy(), collector.obs)
    for playing, action, outcome in play(collector, act, going, limit):
        fields = {"action": action, **{name: getattr(outcome, name) for name in _RESULTS}}
        (copies,) = playing[0].nonzero()
        rows.append({"copy": copies, **rows_of(each(lambda x: x[0].numpy(), fields), copies)})
    steps = joined(rows)
    copies = steps.pop("copy")
    episodes = []
    for i, own in enumerate(np.split(copies.argsort(kind="stable"), np.bincount(copies).cumsum())):
        if len(own):
            episode = rows_of(steps, own)
            obs = joined([rows_of(first, [i]), episode.pop("next_obs")])
            episodes.append({"obs": obs, **episode})
    return episodes
