agent: ppo
env: Hopper-v5
steps: 1_000_000
seeds: 5
first_seed: 5  # seeds 0 to 4 and those from 100 were used in tuning
episodes: 30  # that each seed plays after training, for its score
set:
  envs: 32
  rollout: 64
  batch: 256
  lr: 0.0006
  gamma: 0.995  # less favours a lunge and a fall, and more favours standing still
  lam: 0.95
  entropy_weight: 0.005
published:
  score: 2410.4
  source: the Stable-Baselines3 zoo (github.com/DLR-RM/rl-baselines3-zoo, benchmark.md)
  differs: It is one run of PPO on Hopper-v3, after a million steps, with layers of 256.
