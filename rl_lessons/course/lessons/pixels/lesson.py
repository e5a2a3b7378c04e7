"""What the notebook calls `lesson`: learning from pictures."""

from rl_lessons.blocks.buffers._pool import Pool

from .breakout import (
    breakout_channels,
    breakout_curves,
    breakout_settings,
    has_minatar,
    watch_breakout,
)
from .compute import (
    BALL,
    GRASS,
    balls,
    best_return,
    detector,
    paths,
    recording,
    side_by_side,
    where_the_ball_is,
)
from .figures import channel_order, frames_needed, opening, sliding, stored_once
from .questions import hunt, predict, predict_reshape

internals = (Pool.add,)

__all__ = [
    "BALL",
    "GRASS",
    "balls",
    "best_return",
    "breakout_channels",
    "breakout_curves",
    "breakout_settings",
    "channel_order",
    "detector",
    "frames_needed",
    "has_minatar",
    "hunt",
    "internals",
    "opening",
    "paths",
    "predict",
    "predict_reshape",
    "recording",
    "side_by_side",
    "sliding",
    "stored_once",
    "watch_breakout",
    "where_the_ball_is",
]
