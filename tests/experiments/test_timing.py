import torch

from rl_lessons.experiments import timing


def test_warm_up_is_left_out_and_queued_work_is_counted(monkeypatch):
    clock, queued, costs = [0], [], iter([1000, 2, 3, 50, 4, 1])
    monkeypatch.setattr(timing.time, "perf_counter", lambda: sum(clock))
    monkeypatch.setattr(torch.cuda, "synchronize", lambda device: clock.append(queued.pop()))
    assert timing.seconds_per_call(lambda: queued.append(next(costs)), torch.device("cuda")) == 3
