import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons import course, reference
from rl_lessons.exercises.catalogue import find
from tests.exercises.right_answers import gae_in_numpy


def test_a_students_own_one_flag_loop_is_named_with_a_one_row_input():
    def gae(r, v, nv, *, terminated, truncated, gamma, lam):
        out, later = torch.zeros_like(r), 0
        for t in reversed(range(len(r))):
            alive = 0 if terminated[t] or truncated[t] else 1
            out[t] = later = r[t] + gamma * alive * (nv[t] + lam * later) - v[t]
        return out

    report = rl.check("gae", gae)
    rows = dict(line.strip().rsplit(maxsplit=1) for line in report.smallest.splitlines())
    assert (report.passed, bool(report), report.mistake) == (False, False, "time_limit_as_terminal")
    assert (rows["rewards"], rows["truncated"], rows["expected result"], rows["got"]) == (
        "1",
        "True",
        "3",
        "-1",
    )


def test_an_unknown_mistake_fails_without_a_name():
    report = rl.check("gae", lambda *a, **k: 1.001 * rl.gae(*a, **k))
    assert (report.passed, report.mistake) == (False, None)


def test_numpy_is_told_that_only_its_gradient_is_missing():
    report = rl.check("lambda_returns", reference.lambda_returns)
    assert not report.passed
    assert "values are right, but they carry no gradient" in str(report)


def test_half_a_gradient_fails_even_where_none_is_needed():
    report = rl.check("gae", lambda r, v, nv, **k: rl.gae(r, v, nv.detach(), **k))
    assert "gradient is not" in str(report)
    assert "d next_values" in report.smallest


def test_lost_precision_is_named_in_any_spelling():
    def merge(ma, va, na, mb, vb, nb):
        mean = (na * ma + nb * mb) / (na + nb)
        return (
            mean,
            (na * ma * ma + nb * mb * mb - (na + nb) * mean * mean + na * va + nb * vb) / (na + nb),
            na + nb,
        )

    assert rl.check("merge_moments", merge).mistake == "cancellation"


def untouched(rewards, gamma):
    raise NotImplementedError


def crashes(rewards, gamma):
    print("<b>debugging</b>")
    return torch.dot(rewards, torch.ones(99).double())


def in_place(rewards, gamma):
    return rewards.mul_(gamma ** torch.arange(len(rewards))).sum()


def by_backward(params, loss, lr):
    loss.backward(create_graph=True)
    return {k: p if p.grad is None else p - lr * p.grad for k, p in params.items()}


def into_the_same_dict(params, loss, lr):
    params.update(rl.sgd_step(params, loss, lr))
    return params


@pytest.mark.parametrize(
    ("name", "answer", "says"),
    [
        ("episode_return", untouched, "Not attempted yet"),
        ("episode_return", lambda r, g: None, "returned None"),
        ("episode_return", lambda r: 0, "cannot be called as episode_return(rewards, gamma)"),
        ("episode_return", lambda r, g: r[:1], "shape [1], not []"),
        ("episode_return", lambda r, g: float("nan"), "NaN"),
        ("episode_return", lambda r, g: "four", "numbers were expected"),
        ("episode_return", crashes, "in crashes: return torch.dot"),
        ("episode_return", in_place, "changed its input `rewards`"),
        ("merge_moments", lambda *a: a[0], "(mean, var, count)"),
        (
            "forward_filter",
            lambda r, d, g: reference.forward_filter(r, d, g) * (1 if d[0] else 1.0),
            "torch.where",
        ),
        ("sgd_step", by_backward, "wrote to `.grad`"),
        ("sgd_step", into_the_same_dict, "changed the dict"),
    ],
)
def test_each_kind_of_slip_gets_its_own_message(name, answer, says):
    report = rl.check(name, answer)
    assert not report.passed
    assert says in str(report)


def test_what_an_answer_prints_is_shown_once_and_stays_text(capsys):
    page = rl.check("episode_return", crashes)._repr_html_()
    assert page.count("&lt;b&gt;debugging") == 1
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_grad_mode_does_not_matter(mode):
    with mode():
        assert rl.check("sgd_step", rl.sgd_step).passed


def test_misuse_is_explained():
    with pytest.raises(ValueError, match=r"The names are: .*gae"):
        rl.check("GAE", rl.gae)
    with pytest.raises(TypeError, match="without calling it"):
        rl.check("gae", torch.ones(2))


def spins(rewards, gamma):
    t = 0
    while t < len(rewards):
        gamma * rewards[t]


def spins_and_swallows(rewards, gamma):
    while True:
        try:
            rewards[99]
        except:  # noqa: E722
            continue


class SpinsInAMethod:
    def __init__(self, capacity):
        pass

    def add(self, item):
        while True:
            pass


@pytest.mark.parametrize(
    ("name", "answer", "where"),
    [
        ("episode_return", spins, "in spins"),
        ("episode_return", spins_and_swallows, "in spins_and_swallows"),
        ("ReplayBuffer", SpinsInAMethod, "in add"),
    ],
)
def test_an_endless_loop_is_stopped_in_any_thread(name, answer, where):
    with ThreadPoolExecutor() as pool:
        reports = [rl.check(name, answer), pool.submit(rl.check, name, answer).result()]
    for report in reports:
        assert "Does a loop never end?" in report.message
        assert where in report.message


def test_a_right_answer_gets_longer_on_a_large_case():
    def answer(rewards, *series, **rest):
        for _ in range(70 if len(rewards) > 50 else 0):
            time.sleep(0.01)
        return rl.gae(rewards, *series, **rest)

    assert rl.check("gae", answer)


def test_one_that_is_stopped_only_on_a_large_case_is_told_that_it_may_be_slow():
    def answer(rewards, *series, **rest):
        while len(rewards) > 50 and rewards.requires_grad:
            pass
        return rl.gae(rewards, *series, **rest)

    report = rl.check("gae", answer)
    assert not report.passed
    assert "the gradient could not be checked" in report.message
    assert "may only be slow" in report.message


def test_a_slow_import_is_not_an_endless_loop(tmp_path, monkeypatch):
    (tmp_path / "slow_to_load.py").write_text("import time\nfor _ in range(100): time.sleep(0.01)")
    monkeypatch.syspath_prepend(tmp_path)

    def answer(*series, **rest):
        import slow_to_load  # noqa: F401

        return rl.gae(*series, **rest)

    assert rl.check("gae", answer)


def test_numpy_passes_where_no_gradient_is_needed_and_then_runs_in_a_learner():
    report = rl.check("gae", gae_in_numpy)
    assert report.passed
    assert "carries no gradient, which this exercise does not need" in report.message
    series, ends = torch.ones(3, 2, 1), torch.zeros(2, 1, dtype=torch.bool)
    rest = {"terminated": ends, "truncated": ends, "gamma": 0.5, "lam": 0.5}
    assert course.yours("gae", gae_in_numpy)(*series, **rest).equal(rl.gae(*series, **rest))


def test_the_loss_that_has_no_gradient_is_never_passed():
    def loss(ratio, advantages, clip):
        held = np.clip(ratio.detach().numpy(), 1 - clip, 1 + clip)
        return torch.tensor(
            np.minimum(ratio.detach() * advantages, held * advantages.numpy()).tolist()
        )

    assert rl.check("clipped_objective", loss).mistake == "no_gradient"


@pytest.mark.parametrize("wrong", [lambda u, right: 0 * right, lambda u, right: right + 1])
def test_failing_at_an_extreme_is_not_enough_to_be_given_a_name(wrong):
    def answer(u, loc, scale):
        right = rl.squashed_log_prob(u, loc, scale)
        return torch.where(u.abs() > 9, wrong(u, right), right)

    report = rl.check("squashed_log_prob", answer)
    assert (report.passed, report.mistake) == (False, None)
    assert "fails on a saturated tanh" in report.message


def test_a_class_is_shown_the_calls_that_go_wrong():
    class Buffer:
        def __init__(self, capacity):
            self.capacity, self.items = capacity, []

        def __len__(self):
            return len(self.items)

        def add(self, item):
            if len(self.items) > self.capacity:
                self.items.pop(0)
            self.items.append(item.clone())

        def sample(self, n, rng):
            return torch.stack([self.items[i] for i in rng.integers(len(self), size=n)])

    report = rl.check("ReplayBuffer", Buffer)
    assert report.mistake == "one_too_many"
    assert report.smallest.split()[-7:] == "len(buffer) # expected: 2 # got: 3".split()
    del Buffer.sample
    assert "no attribute 'sample'" in rl.check("ReplayBuffer", Buffer).message
    assert "cannot be called as ReplayBuffer(capacity)" in rl.check("ReplayBuffer", object).message


def test_a_pass_may_come_with_advice_and_a_check_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    assert rl.check("orthogonal_init", rl.orthogonal_init)
    assert torch.get_rng_state().equal(before)

    def into_zeros(rewards, *series, **rest):
        return torch.zeros_like(rewards).copy_(rl.gae(rewards, *series, **rest))

    report = rl.check("gae", into_zeros)
    assert report.passed
    assert "integer rewards" in report.message
    assert "Note" not in rl.check("gae", rl.gae).message


@pytest.mark.parametrize(
    "indices",
    [
        lambda size, n, rng: np.arange(n) % size,
        lambda size, n, rng: np.random.default_rng(0).integers(size, size=n),
        lambda size, n, rng: torch.randint(size, (n,)),
        lambda size, n, rng: rng.choice(size, n, replace=n > size),
    ],
)
def test_a_buffer_must_draw_with_replacement_by_the_generator_that_it_is_given(indices):
    class Buffer(find("ReplayBuffer").solution):
        def sample(self, n, rng):
            return torch.stack([self.slots[int(i)] for i in indices(len(self), n, rng)])

    assert not rl.check("ReplayBuffer", Buffer)


def test_an_array_that_unpacks_as_the_tuple_would_is_as_good():
    solution = find("bootstrap_interval").solution
    assert rl.check("bootstrap_interval", lambda *a, **k: torch.stack(solution(*a, **k))).passed
    assert "a tuple" in rl.check("bootstrap_interval", lambda *a, **k: torch.zeros(3)).message
