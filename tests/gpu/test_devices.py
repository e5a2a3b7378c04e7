"""Every block on a device, against the CPU. Needs only torch, numpy and pytest.

Each test also runs with the CPU as its device, so that it is known to work before it meets a GPU.
"""

import pytest
import torch
from torch.testing import assert_close

import rl_lessons as rl

no_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
pytestmark = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, no_cuda])]
)
ENDS = {"terminated": [[0, 1, 0]] * 4, "truncated": [[0, 0, 1]] * 4, "gamma": 0.9}


def normalized(x):
    stats, other = rl.RunningMeanStd(3).to(x.device), rl.RunningMeanStd(3)
    stats.update(x[0])
    other.update(x[1])
    stats.merge(other)
    return stats.half().normalize(x[2], clip=5)


def filtered(x):
    forward = rl.RewardForwardFilter(0.9).to(x.device)
    return x[1] * torch.stack([forward.update(row, done=[0, 1, 0]) for row in x[0]])


def recorded(x):
    recorder = rl.EpisodeRecorder(0.9, baseline="mean")
    for row in x[0]:
        recorder.add(reward=row, terminated=[0, 1, 0], truncated=[0, 0, 0])
    return x[1] * recorder.finish()["return"]


def adapted(x):
    model = rl.mlp(3, 4, 3, 1, activation="tanh").to(x.device)
    with rl.hot_plug(model, rl.sgd_step(model, model(x[0]).square().sum(), 0.1)):
        return model(x[1])


FUNCTIONS = {
    "discounted_returns": lambda x: rl.discounted_returns(x[0], **ENDS),
    "n_step_returns": lambda x: rl.n_step_returns(x[0], x[1], **ENDS, n=2),
    "lambda_returns": lambda x: rl.lambda_returns(x[0], x[1], **ENDS, lam=0.5),
    "gae": lambda x: rl.gae(*x, **ENDS, lam=0.5),
    "standardize": lambda x: rl.standardize(x, 1),
    "center_rewards": lambda x: rl.center_rewards({"reward": x, "mask": [1, 1, 0]})["reward"],
    "logsumexp": rl.logsumexp,
    "softmax": rl.softmax,
    "gaussian_log_prob": lambda x: rl.gaussian_log_prob(*x),
    "gaussian_kl": lambda x: rl.gaussian_kl(x[0], x[1].exp(), 0, 1),
    "squashed_log_prob": lambda x: rl.squashed_log_prob(x[0], x[1], 2),
    "squashed": lambda x: rl.SquashedNormal(x[0], 1, [-1, -2, -3]).log_prob([0.5, 1, -2]),
    "squashed_mean": lambda x: rl.SquashedNormal(x[0], x[1].exp()).mean,
    "clipped": lambda x: rl.ClippedNormal(x[0], 1).log_prob([-1, 0, 1]),
    "clipped_mean": lambda x: rl.ClippedNormal(x[0], x[1].exp()).mean,
    "tanh": lambda x: rl.TanhTransform().inv(x / 10),
    "contrastive_loss": lambda x: rl.contrastive_loss(x[0], x[1], 1.0),
    "l1_penalty": rl.l1_penalty,
    "completion_mask": lambda x: x * rl.completion_mask((x > 0).long(), [1, 2]),
    "token_log_probs": lambda x: rl.token_log_probs(x, [[0, 1, 2, 1]] * 3, temperature=0.7),
    "masked_mean": lambda x: rl.masked_mean(x, x > 0, 1),
    "group_advantages": lambda x: rl.group_advantages(x) + rl.group_advantages(x, scale=True),
    "clipped_token_loss": lambda x: rl.clipped_token_loss(x[0], x[1], [1, -1, 2, 0], x[2] > 0),
    "kl_estimate": lambda x: rl.kl_estimate(x[0], x[1], "k3"),
    "dpo_loss": lambda x: rl.dpo_loss(*x.unbind(1), beta=0.5),
    "pass_at_k": lambda x: x[0] * rl.pass_at_k(3, (x > 0).sum(0), 2).to(x.dtype),
    "normalized": normalized,
    "filtered": filtered,
    "recorded": recorded,
    "adapted": adapted,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients(name, device):
    def on(device):
        torch.manual_seed(0)
        x = torch.randn(3, 4, 3).to(device).requires_grad_()
        y = FUNCTIONS[name](x)
        assert (y.device, y.dtype) == (x.device, x.dtype)
        return y, *torch.autograd.grad(y.square().sum(), x)

    assert_close(on(device), on("cpu"), check_device=False, rtol=1e-3, atol=1e-4)


def test_logits_that_are_scored_in_pieces(device, monkeypatch):
    monkeypatch.setattr("rl_lessons.blocks._pieces.GPU_PIECE", 7)
    test_values_and_gradients("token_log_probs", device)


def test_sampling_actions(device):
    d = rl.SquashedNormal(torch.zeros(50, device=device), 0.5, high=3)
    action, log_prob = d.rsample_with_log_prob(generator=torch.Generator(device).manual_seed(0))
    assert_close(d.log_prob(action), log_prob, rtol=1e-3, atol=1e-3)


def test_buffers(device):
    def samples(device):
        x = torch.arange(20.0, device=device)
        replay = rl.ReplayBuffer(8, eviction="reservoir", device=device, seed=0)
        sequence = rl.SequenceBuffer(16, device=device, seed=0)
        episodes = rl.EpisodeStore(2, device=device, seed=0)
        prioritized = rl.PrioritizedBuffer(None, device=device, seed=0)
        replay.extend(reward=x, pixel=x.byte(), image=x.byte()[:, None, None].repeat(1, 8, 8))
        sequence.extend(reward=x, next_obs=x, terminated=x == 9, truncated=x == 14)
        episodes.add(obs=x, reward=x[1:])
        prioritized.extend(reward=x)
        prioritized.update_priorities(x.long(), x)
        for buffer in (replay, sequence, episodes, prioritized):
            buffer.load_state_dict(buffer.state_dict())
        return [
            replay.sample(5, replace=False),
            rl.sample_mixed(replay, replay, 5, relabel=lambda batch: batch["pixel"] / 2),
            sequence.sample(5, 3),
            sequence.sample_n_step(5, n=3, gamma=0.9),
            episodes.sample_paths(5, 3),
            episodes.sample_episodes(2),
            prioritized.sample(5),
        ]

    got = samples(device)
    assert {x.device.type for batch in got for x in batch.values()} == {device}
    assert_close(got, samples("cpu"), check_device=False)


def test_parameters(device):
    target, source = (rl.orthogonal_init(rl.mlp(3, 4, 2, 1).to(device)) for _ in "ab")
    expected = (target[0].weight + source[0].weight) / 2
    rl.soft_update(target=target, source=source, tau=0.5)
    assert_close(target[0].weight, expected)
    source(torch.ones(3, device=device)).sum().backward()
    assert rl.clip_grad_norm_(source, 0.5).device.type == device
    assert rl.to_numpy(rl.grad_norm(source)) == pytest.approx(0.5, rel=1e-5)
