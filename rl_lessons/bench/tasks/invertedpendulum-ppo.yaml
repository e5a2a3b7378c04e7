agent: ppo  # with its default settings
env: InvertedPendulum-v5
steps: 50_000
seeds: 5
first_seed: 0  # tune on others, such as those from 100
episodes: 30  # that each seed plays after training, for its score
published:
  score: 963.1
  source: CleanRL (github.com/vwxyzjn/cleanrl, docs/benchmark/ppo_continuous_action.md)
  differs: It is PPO's on InvertedPendulum-v4, in training episodes, and so with exploration noise.
