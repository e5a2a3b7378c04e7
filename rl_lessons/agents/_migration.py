"""The keys that version 1 wrote into checkpoints and policies, and what they are called today."""

import re
from collections.abc import Container, Mapping
from typing import Any

# A name that ends in a dot is a submodule's, inside a longer key.
_RENAMED = {
    "logbook": "logger",
    "adam": "optimizer",
    **{f"{x}_adam": f"{x}_optimizer" for x in ("actor", "critic", "meta", "model", "predictor")},
    **{f"slow_{x}": f"target_{x}" for x in ("actor", "critic", "critics")},
    "targets": "target_critics",
    "price": "temperature",
    "online": "q_network",
    "target": "target_network",
    "second": "second_replay",
    "random": "rnd_target",
    "moments": "obs_rms",
    "scale": "reward_normalizer",
    "bonus_scale": "bonus_normalizer",
    "value_unit": "reward_std",
    "highest": "max_priority",
    "mean": "exp_avg",
    "square": "exp_avg_sq",
    "first.": "q1.",
    "second.": "q2.",
    "moments.": "return_rms.",
}


def migrated(saved: Mapping[str, Any], current: Container[str] = ()) -> dict[str, Any]:
    """`saved` under today's keys. A key that is among the `current` ones stays as it is."""

    def renamed(key: str) -> str:
        return re.sub(r"^\w+$|\w+\.", lambda name: _RENAMED.get(name[0], name[0]), key)

    return {key if key in current else renamed(key): x for key, x in saved.items()}
