"""Us against Stable-Baselines3, TorchRL, Tianshou and cpprb: python -m benchmarks.peers"""
