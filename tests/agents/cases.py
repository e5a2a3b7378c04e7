"""Every agent, and each option that changes its path, at a size that takes a moment."""

import torch

WATCHES = [f"rl_lessons/{x}/" for x in ("agents", "blocks", "envs", "experiments")]
SMALL = {"hidden": 8, "batch": 16}
REPLAY = SMALL | {"envs": 4, "warmup": 40, "capacity": 150}
CASES = {
    "reinforce": ("reinforce", "CartPole-v1", {"hidden": 8, "rollout": 8}),
    "ppo": ("ppo", "CartPole-v1", SMALL | {"rollout": 4, "epochs": 2}),
    "ppo_continuous": ("ppo", "Pendulum-v1", SMALL | {"rollout": 4, "epochs": 2}),
    "ppo_rnd": ("ppo_rnd", "Maze", SMALL | {"rollout": 4, "epochs": 2, "features": 4}),
    "recurrent_ppo": ("recurrent_ppo", "CartPole-v1", SMALL | {"rollout": 4, "epochs": 2}),
    "dqn": ("dqn", "CartPole-v1", REPLAY | {"eviction": "random"}),
    "dqn_prioritized": ("dqn", "CartPole-v1", REPLAY | {"replay": "prioritized"}),
    "dqn_mixed": ("dqn", "CartPole-v1", REPLAY | {"replay": "mixed"}),
    "sac": ("sac", "Pendulum-v1", REPLAY),
    "td3": ("td3", "Pendulum-v1", REPLAY),
    "meta_critic": ("meta_critic", "Pendulum-v1", REPLAY),
    "imagination": ("imagination", "Pendulum-v1", REPLAY | {"horizon": 2}),
}
IN_VERSION_1 = [case for case in CASES if case != "recurrent_ppo"]
PAPER = {
    "baseline": "mean",
    "scale": True,
    "average": "sequence",
    "kl_estimator": "k3",
    "kl_in": "loss",
}
LANGUAGE_CASES = {
    "grpo": ("grpo", {"hidden": 8, "group": 8}),
    "grpo_paper": ("grpo", {"hidden": 8, "group": 8, "epochs": 2} | PAPER),
    "dpo": ("dpo", {"hidden": 8, "pairs": 4}),
}


def weights(run, seed=None):
    own = slice(None) if seed is None else run.seeds.index(seed)
    return torch.cat([w.flatten(1) for net in run.policy._state["networks"] for w in net], 1)[own]
