"""The images that a job's replay buffers hold: one store of frames for all of them."""

import numpy as np
import torch
from torch import Tensor

from ..blocks._devices import upload
from ..blocks.buffers._frames import Frames
from ..envs.spaces import Space


class ReplayFrames(Frames):
    """The job's checkpoint holds the frames, so each replay that uses them must be in it too."""

    def __init__(self, space: Space, device: torch.device) -> None:
        pixels = sum(count * size for count, size in space._planes)
        super().__init__(space._planes, pixels + 4 * space._floats)
        self.device = device
        self.least_bytes = sum(size for _, size in space._planes)  # of a step with anything new
        self.users: list[Tensor] = []
        self._reserved = False

    def expect(self, rows: int) -> None:
        """The first replay reserves the room. Later ones mostly hold the same frames."""
        if not self._reserved:
            self.reserve(rows)
            self._reserved = True

    def new_ids(self, steps: int) -> Tensor:
        """A replay's table of ids. What they point to is kept."""
        self.users.append(torch.zeros(steps, dtype=torch.int32))
        return self.users[-1]

    def store(self, obs: Tensor) -> Tensor:
        """An id for each of `[..., width]`. An axis that `expand` made is looked at only once."""
        distinct = obs[tuple(slice(None if step else 1) for step in obs.stride()[:-1])]
        return torch.from_numpy(self.add(distinct.cpu().numpy())).expand(obs.shape[:-1])

    def images(self, ids: np.ndarray) -> Tensor:
        return upload(self.get(ids), self.device)
