agent: recurrent_ppo
env: CartPoleNoVelocity-v1
steps: 40_000
seeds: 10
first_seed: 0  # tune on others, such as those from 100
episodes: 30  # that each seed plays after training, for its score
set:
  sequence: 4  # a velocity shows in a few steps
  lr: 0.003
  gamma: 0.98
  lam: 0.95
published:
  score: 500
  source: the Stable-Baselines3 zoo (github.com/DLR-RM/rl-baselines3-zoo, benchmark.md)
  differs: It is one run of PPO with an LSTM on CartPoleNoVel-v1, after 100,000 steps.
