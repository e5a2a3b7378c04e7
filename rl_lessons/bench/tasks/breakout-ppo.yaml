agent: ppo  # on the default convolutional network
env: MinAtar/Breakout-v1
steps: 600_000
seeds: 5
first_seed: 0  # tune on others, such as those from 100
episodes: 100  # that each seed plays after training, for its score
set:
  envs: 64
  batch: 512
  epochs: 2
  lr: 0.005
  gamma: 0.95  # a miss follows its cause within a few steps
  lam: 0.7
  entropy_weight: 0.05
published:
  score: 28
  source: gymnax (github.com/RobertTLange/gymnax, README.md)
  differs: >-
    It is one checkpoint of PPO with an MLP, on gymnax's own port of the game. Its settings, in
    gymnax-blines, are for 10 million steps.
