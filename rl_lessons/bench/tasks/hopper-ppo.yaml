agent: ppo
env: Hopper-v5
steps: 500_000
seeds: 5
first_seed: 0  # tune on others, such as those from 100
episodes: 30  # that each seed plays after training, for its score
set:
  envs: 16
  rollout: 128
  batch: 256
  lr: 0.0006
  lam: 0.95
published:
  score: 2410.4
  source: the Stable-Baselines3 zoo (github.com/DLR-RM/rl-baselines3-zoo, benchmark.md)
  differs: It is one run of PPO on Hopper-v3, after a million steps, with layers of 256.
