agent: ppo
env: Hopper-v5
steps: 1_000_000
seeds: 5
first_seed: 10  # seeds 0 to 9 and those from 100 were used in tuning
episodes: 30  # that each seed plays after training, for its score
set:  # the PPO paper's, with its 2,048 steps shared among 8 environments
  envs: 8
  rollout: 256
  batch: 64
  lr: 0.0003
  gamma: 0.99  # at 0.995, most seeds settle for standing still
  lam: 0.95
published:
  score: 2410.4
  source: the Stable-Baselines3 zoo (github.com/DLR-RM/rl-baselines3-zoo, benchmark.md)
  differs: It is one run of PPO on Hopper-v3, after a million steps, with layers of 256.
