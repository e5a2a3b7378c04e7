agent: ppo
env: LunarLander-v3
steps: 400_000
seeds: 5
first_seed: 0  # tune on others, such as those from 100
episodes: 30  # that each seed plays after training, for its score
set:
  envs: 16
  rollout: 128
  batch: 256
  epochs: 8
  lr: 0.001
  gamma: 0.999  # the reward for landing comes hundreds of steps late
  lam: 0.98
  entropy_weight: 0.01
published:
  score: 242.1
  source: the Stable-Baselines3 zoo (github.com/DLR-RM/rl-baselines3-zoo, benchmark.md)
  differs: It is one run of PPO on LunarLander-v2, after a million steps.
