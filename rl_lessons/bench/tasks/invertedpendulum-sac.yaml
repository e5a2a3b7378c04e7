agent: sac  # with its default settings
env: InvertedPendulum-v5
steps: 20_000
seeds: 5
first_seed: 0  # tune on others, such as those from 100
episodes: 30  # that each seed plays after training, for its score
published:
  score: 1000
  source: Tianshou (github.com/thu-ml/tianshou, examples/mujoco/README.md)
  differs: >-
    It is SAC's mean over 10 seeds on InvertedPendulum-v2, at the best point of a million steps,
    where ours is at the last.
