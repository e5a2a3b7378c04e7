"""MinAtar's five games (Young and Tian 2019) as Gymnasium environments. Imported only when used.

MinAtar's own wrapper has no time limit, refuses seeds past 2**32, lets a sticky action repeat the
last one of the episode before, and reports Freeway's clock as a termination.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from ._extras import imported

# name: (MinAtar's module, the time limit). Freeway's own clock would end it one step later.
_GAMES = {
    "Asterix": ("asterix", 10_000),
    "Breakout": ("breakout", 10_000),
    "Freeway": ("freeway", 2500),
    "Seaquest": ("seaquest", 10_000),
    "SpaceInvaders": ("space_invaders", 10_000),
}
# As in MinAtar, v0 has all six actions, and v1 only those that do something in the game.
SPECS = {
    f"MinAtar/{name}-v{version}": EnvSpec(
        f"MinAtar/{name}-v{version}",
        entry_point=f"{__name__}:MinAtar",
        max_episode_steps=limit,
        kwargs={"game": game, "all_actions": version == 0},
    )
    for name, (game, limit) in _GAMES.items()
    for version in (0, 1)
}
# The background, and then each channel.
_COLOURS = np.array(
    [
        (24, 24, 32), (86, 180, 233), (255, 255, 255), (110, 110, 120), (230, 159, 0),
        (0, 158, 115), (204, 121, 167), (240, 228, 66), (0, 114, 178), (213, 94, 0),
        (150, 100, 220),
    ],
    dtype=np.uint8,
)  # fmt: skip
_CELL = 26  # pixels


class MinAtar(gymnasium.Env[np.ndarray, Any]):
    """Observes `[10, 10, channels]`, with a channel for each kind of object. One action in ten is
    sticky: the game repeats the one before instead."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, game: str, all_actions: bool, render_mode: str | None = None) -> None:
        self.game = imported("minatar", extra="pixels").Environment(game)
        self.actions = list(range(6)) if all_actions else self.game.minimal_action_set()
        self.action_space = gymnasium.spaces.Discrete(len(self.actions))
        self.observation_space = gymnasium.spaces.Box(0, 1, self.game.state_shape(), np.uint8)
        self.render_mode = render_mode
        if game == "seaquest":  # 10 by 10 by 10. The other games' shapes tell
            self.metadata = self.metadata | {"channels": "last"}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        super().reset(seed=seed)
        self.game.random = self.game.env.random = np.random.RandomState(
            self.np_random.bit_generator
        )
        self.game.last_action = 0
        self.game.reset()
        return self._observe(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        reward, terminated = self.game.act(self.actions[action])
        return self._observe(), float(reward), bool(terminated), False, {}

    def render(self) -> Any:
        """With an empty row on top, which leaves room for a caption."""
        if self.render_mode is None:
            return None
        cells = self._observe()
        on_top = np.where(cells.any(-1), cells.argmax(-1) + 1, 0)  # the player's channel is first
        picture = _COLOURS[np.pad(on_top, ((1, 0), (0, 0)))]
        return picture.repeat(_CELL, 0).repeat(_CELL, 1)

    def _observe(self) -> np.ndarray:
        return self.game.state().view(np.uint8)
