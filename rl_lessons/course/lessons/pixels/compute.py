"""A ball that rolls across a pitch, its pictures, and the exact best return from any view of it."""

import functools
import itertools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state

SIDE = 10
GRASS, BALL = (torch.tensor(x, dtype=torch.uint8) for x in ((20, 90, 40), (255, 230, 90)))
HEADINGS = {"left": (0, -1), "right": (0, 1), "up": (-1, 0), "down": (1, 0)}
Path = Sequence[tuple[int, int]]


def path(row: int, column: int, heading: int, frames: int, pace: int = 1, phase: int = 0) -> Path:
    """Where a ball was in the last `frames` frames, oldest first, if it is here now.

    It moves once in `pace` steps, and last did so `phase` steps ago. The pitch wraps round.
    """
    down, right = list(HEADINGS.values())[heading]
    moves = [(ago + pace - 1 - phase) // pace for ago in reversed(range(frames))]
    return [((row - n * down) % SIDE, (column - n * right) % SIDE) for n in moves]


def film(places: Path) -> Tensor:
    """A frame for each place of the ball: bytes `[frames, height, width, colours]`."""
    frames = GRASS.repeat(len(places), SIDE, SIDE, 1)
    for frame, place in zip(frames, places, strict=True):
        frame[place] = BALL
    return frames


def paths(frames: int, pace: int = 1) -> tuple[list[Path], Tensor]:
    """Every ball that the agent can meet, all equally likely, and each one's heading."""
    inside = range(2, SIDE - 2)
    balls = list(itertools.product(inside, inside, range(len(HEADINGS)), range(pace)))
    found = [path(row, column, way, frames, pace, phase) for row, column, way, phase in balls]
    return found, torch.tensor([ball[2] for ball in balls])


def balls(frames: int, pace: int = 1) -> tuple[Tensor, Tensor]:
    """The same as stacks, `[balls, frames, height, width, colours]`, and each one's heading."""
    found, headings = paths(frames, pace)
    return torch.stack([film(places) for places in found]), headings


def best_return(observations: Tensor, headings: Tensor) -> float:
    """Balls that look alike get the same action, at best the commonest heading among them."""
    counts: dict[bytes, list[int]] = {}
    for seen, heading in zip(observations.numpy(), headings.tolist(), strict=True):
        counts.setdefault(seen.tobytes(), [0] * len(HEADINGS))[heading] += 1
    return sum(map(max, counts.values())) / len(headings)


@functools.cache
def best_with(frames: int, pace: int) -> float:
    return best_return(*balls(frames, pace))


def detector(heading: str) -> Tensor:
    """A kernel `[2, 3, 3]`: the ball was one cell back in the old frame, and is central now."""
    kernel, (down, right) = torch.zeros(2, 3, 3), HEADINGS[heading]
    kernel[0, 1 - down, 1 - right] = kernel[1, 1, 1] = 1
    return kernel


def where_the_ball_is(stack: Tensor) -> Tensor:
    """`[frames, height, width]`, with 1 at the ball and 0 on the grass."""
    return (stack == BALL).all(-1).float()


def recording(steps: int) -> tuple[Tensor, Tensor]:
    """Grey frames of which no two are alike, and which of them begin an episode."""
    rng = torch.Generator().manual_seed(0)
    frames = torch.randint(256, (steps, 84, 84), dtype=torch.uint8, generator=rng)
    return frames, torch.arange(steps) % 50 == 0


def first_move_of_breakout() -> Tensor:
    """MinAtar's observation one step into a game, written out so that it needs no extra."""
    obs = torch.zeros(10, 10, 4, dtype=torch.uint8)
    obs[9, 4, 0] = obs[4, 1, 1] = obs[3, 0, 2] = obs[1:4, :, 3] = 1
    return obs


def side_by_side(
    make_network: Callable[[], nn.Module], seeds: int
) -> tuple[list[Tensor], Callable[[Tensor], Tensor]]:
    """A network for each seed: their weights, and a function of `[seeds, batch, ...]` inputs."""
    networks = []
    with torch.random.fork_rng(devices=[]):
        for seed in range(seeds):
            torch.default_generator.manual_seed(seed)
            networks.append(make_network())
    weights, _ = stack_module_state(networks)
    run = torch.vmap(lambda own, x: functional_call(networks[0], own, (x,)))
    return list(weights.values()), lambda x: run(weights, x)
