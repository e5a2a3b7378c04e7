agent: ppo  # no memory, and otherwise as cartpole-novelocity-recurrent
env: CartPoleNoVelocity-v1
steps: 40_000
seeds: 10
first_seed: 0  # tune on others, such as those from 100
episodes: 30  # that each seed plays after training, for its score
set:
  lr: 0.003
  gamma: 0.98
  lam: 0.95
