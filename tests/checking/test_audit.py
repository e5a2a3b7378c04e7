import functools
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons.checking import running
from rl_lessons.course.catalogue import find

DOCS = Path(__file__).parents[2] / "docs"


def textbook(rewards, values, dones, gamma=0.99, lmbda=0.95, normalize=False):
    """One trajectory in numpy, with T + 1 values and one flag."""
    advantages, last = np.zeros(rewards.shape[0]), 0.0
    for t in range(len(rewards))[::-1]:
        alive = 1.0 - float(dones[t])
        last = rewards[t] + gamma * alive * (values[t + 1] + lmbda * last) - values[t]
        advantages[t] = last
    return advantages


def batched(v, r, masks, bootstrap, *, discount, trace):
    """[B, T] in torch, with float masks, the last value by itself, and two results."""
    following, rows = torch.cat([v[:, 1:], bootstrap[:, None]], 1), [0]
    for t in reversed(range(r.shape[1])):
        rows.insert(
            0,
            r[:, t]
            + discount * (1 - (1 - masks[:, t])) * (following[:, t] + trace * rows[0])
            - v[:, t],
        )
    return (advantages := torch.stack(rows[:-1], 1)) + v, advantages


BATCHED = {
    "args": "values,rewards,not_done,last_value,discount=gamma,trace=lam",
    "batch_first": True,
    "result": 1,
}


def one_flag(rewards, values, next_values, done, gamma, lam):
    return rl.gae(
        rewards, values, next_values, terminated=done, truncated=done, gamma=gamma, lam=lam
    )


def two_flags(a, b, c, d, e, f):
    return rl.gae(a, b[:-1], b[1:], terminated=c, truncated=d, gamma=e, lam=f)


def shuffled(gae_lambda, gamma, truncated, terminated, next_values, values, rewards, /):
    return rl.gae(
        rewards,
        values,
        next_values,
        terminated=terminated,
        truncated=truncated,
        gamma=gamma,
        lam=gae_lambda,
    )


def either_end(reward, value, next_value, done, terminated, gamma, lmbda):
    return rl.gae(
        reward, value, next_value, terminated=terminated, truncated=done, gamma=gamma, lam=lmbda
    )


def in_a_dict(rewards, values, next_values, done, truncated, gamma, lam):
    return {"adv": either_end(rewards, values, next_values, done, done & ~truncated, gamma, lam)}


def returns(rewards, dones, discount):
    return rl.discounted_returns(rewards, terminated=dones, truncated=dones, gamma=discount)


def dreamer(rewards, values, done, gamma, lam):
    return rl.lambda_returns(
        rewards, values[1:], terminated=done, truncated=done, gamma=gamma, lam=lam
    )


RIGHT = [
    ("gae", rl.gae, {}, "so are the gradients"),
    ("gae", lambda *a, **k: rl.gae(*a, **k), {}, "so are the gradients"),
    ("gae", textbook, {"t_plus_one": True, "done": True}, "only one trajectory"),
    ("gae", textbook, {"t_plus_one": True, "arrays": "numpy"}, "dones=done, gamma, lmbda=lam"),
    ("gae", batched, BATCHED, "flags as floats"),
    ("gae", one_flag, {}, "A single done flag cannot express a time limit"),
    (
        "gae",
        lambda a, b, c, d, e, f: one_flag(a, b, c, d, e, f),
        {"done": True},
        "Guessed from their order: a is rewards",
    ),
    ("gae", two_flags, {"t_plus_one": True}, "from the next row cannot express a time limit"),
    ("gae", either_end, {}, "so are the gradients"),
    ("gae", in_a_dict, {"result": "adv"}, "so are the gradients"),
    ("gae", shuffled, {}, "lam, gamma, truncated"),
    ("discounted_returns", returns, {}, "discount=gamma"),
    ("lambda_returns", dreamer, {"t_plus_one": True}, "so are the gradients"),
    (
        "lambda_returns",
        rl.reference.lambda_returns,
        {"arrays": "numpy"},
        "Gradients were not checked",
    ),
    ("contrastive_loss", lambda x, y, s: rl.contrastive_loss(x, y, s), {}, "s=log_scale"),
]


@pytest.mark.parametrize(("name", "function", "options", "says"), RIGHT)
def test_right_code_passes_in_its_own_conventions(name, function, options, says):
    report = rl.assert_correct(name, function, **options)
    assert report.finding == "right"
    assert says in report.message


@pytest.mark.parametrize(("name", "function", "options", "says"), RIGHT)
def test_and_the_same_code_fails_once_it_is_a_little_off(name, function, options, says):
    @functools.wraps(function)
    def off(*args, **keywords):
        if isinstance(result := function(*args, **keywords), dict):
            return {"adv": 1.01 * result["adv"]}
        return [1.01 * part for part in result] if isinstance(result, tuple) else 1.01 * result

    with pytest.raises(AssertionError, match="smallest failing input"):
        rl.assert_correct(name, off, **options)


def test_a_mistake_is_named_through_the_conventions():
    def no_lambda(rewards, values, dones, gamma, lmbda):
        return textbook(rewards, values, dones, gamma, 1.0)

    report = rl.audit("gae", no_lambda, t_plus_one=True)
    assert (report.finding, report.mistake) == ("wrong", "trace_without_lambda")
    assert rl.audit("gae", batched, **BATCHED | {"result": 0}).mistake == "returns_not_advantages"


def test_a_convention_and_a_limit_of_precision_fail_unless_they_are_allowed():
    for name, mistake, kind in [
        ("standardize", "sample_std", "convention"),
        ("logsumexp", "exp_overflows", "precision"),
    ]:
        code = find(name).mistake(mistake).versions[0]
        assert (rl.audit(name, code).passed, rl.audit(name, code).finding) == (False, kind)
        assert "(allowed)" in repr(rl.assert_correct(name, code, allow=mistake))
        assert rl.audit(name, code, allow="precision").passed == (kind == "precision")


BOTH = ["sample_std", "epsilon_in_the_std"]
DIVISORS = {
    "outside": lambda var, epsilon: var**0.5 + epsilon,
    "inside": lambda var, epsilon: (var + epsilon) ** 0.5,
    "floor": lambda var, epsilon: (var**0.5).clamp(min=epsilon),
}


@pytest.mark.parametrize("epsilon", [1e-8, 1e-6, 1e-5, 1e-4, 3e-3])
@pytest.mark.parametrize("divisor", DIVISORS.values(), ids=DIVISORS)
def test_an_epsilon_of_any_size_and_place_is_a_convention_with_either_std(divisor, epsilon):
    def dividing(correction):
        return lambda x: (x - x.mean()) / divisor(x.var(correction=correction), epsilon)

    report = rl.audit("standardize", dividing(0))
    assert (report.passed, report.finding, report.mistake) == (False, "convention", BOTH[1])
    rl.assert_correct("standardize", dividing(0), allow=BOTH[1])
    rl.assert_correct("standardize", dividing(1), allow=BOTH)


@pytest.mark.parametrize("epsilon", [1e-4, 1e-5, 1.2e-7, 1e-8, 1e-9, 1e-10, 1e-12])
@pytest.mark.parametrize("guarded", [torch.add, torch.clamp_min])
def test_an_epsilon_of_any_size_in_the_log_is_named(guarded, epsilon):
    def log_prob(u, loc, scale):
        slope = guarded(1 - u.tanh() ** 2, epsilon)
        return torch.distributions.Normal(loc, scale).log_prob(u) - slope.log()

    report = rl.audit("squashed_log_prob", log_prob)
    assert (report.finding, report.mistake) == ("precision", "epsilon_in_the_log")


@pytest.mark.parametrize("allow", BOTH)
def test_allowing_one_of_two_conventions_is_not_enough(allow):
    report = rl.audit("standardize", lambda x: (x - x.mean()) / (x.std() + 1e-4), allow=allow)
    assert (report.passed, report.finding) == (False, "convention")
    assert all(name in repr(report) for name in BOTH)


@pytest.mark.parametrize(
    ("divisor", "mistake"),
    [
        (lambda x: x.var() + 1e-8, "divided_by_variance"),
        (lambda x: x.var(correction=0) + 1e-8, "divided_by_variance"),
        (lambda x: x.var(), "divided_by_variance"),
        (lambda x: x.std() + 1, None),
        (lambda x: 1.01 * x.std() + 1e-4, None),
    ],
)
def test_allowing_conventions_lets_no_other_divisor_through(divisor, mistake):
    report = rl.audit("standardize", lambda x: (x - x.mean()) / divisor(x), allow=BOTH)
    assert (report.passed, report.finding, report.mistake) == (False, "wrong", mistake)


@pytest.mark.parametrize(
    "last_flag", [lambda d: d[-1] * 0, lambda d: d[-1] * 0 + 1, lambda d: d[-1], lambda d: d[0]]
)
def test_a_flag_that_marks_an_episodes_first_step_is_named(last_flag):
    def gae(rewards, values, dones, gamma, lam):
        return textbook(rewards, values, [*dones[1:], last_flag(dones)], gamma, lam)

    assert rl.audit("gae", gae, t_plus_one=True).mistake == "flags_off_by_one"


def raising(function, when):
    @functools.wraps(function)
    def code(*args, **keywords):
        if when([*args, *keywords.values()][0]):
            raise IndexError("no such row")
        return function(*args, **keywords)

    return code


@pytest.mark.parametrize(
    ("when", "count"),
    [
        (lambda rewards: len(rewards) == 1, 5),
        (lambda rewards: len(rewards) > 50, 1),
        (lambda rewards: rewards.shape[1:] == (1,), 5),
    ],
)
def test_code_that_raises_on_some_cases_and_is_right_on_the_rest_is_said_to_raise(when, count):
    report = rl.audit("gae", raising(find("gae").solution, when))
    assert (report.passed, report.finding) == (False, "raises")
    assert f"raises an error on {count} of 44 cases" in report.message
    assert "IndexError: no such row" in report.message
    assert "wrong" not in repr(report).lower()


def test_an_error_is_reported_beside_a_wrong_result_and_is_never_allowed():
    code = raising(find("standardize").mistake("sample_std").versions[0], lambda x: x.ndim == 3)
    report = rl.audit("standardize", code, allow="sample_std")
    assert (report.passed, report.mistake) == (False, "sample_std")
    assert "raises an error on 3 more" in report.message
    assert "IndexError: no such row" in report.message


def test_code_that_does_not_finish_is_not_called_wrong(monkeypatch):
    def spins(rewards, gamma):
        while True:
            pass

    monkeypatch.setattr(running, "_time_limit", lambda case, seconds: 0.1)
    assert rl.audit("episode_return", spins).finding == "endless"


def test_code_that_never_runs_is_not_called_wrong():
    assert rl.audit("gae", lambda *a, **k: 1 / 0).finding == "unrun"
    assert (
        "passes with --batch-first"
        in rl.audit("gae", batched, **BATCHED | {"batch_first": False}).message
    )
    assert "add --no-gradient" in rl.audit("lambda_returns", rl.reference.lambda_returns).message


@pytest.mark.parametrize(
    ("name", "function", "options", "message"),
    [
        ("gae", textbook, {}, "add --t-plus-one"),
        ("gae", textbook, {"args": "rewards,vals"}, "'vals' is not an input"),
        ("gae", lambda a, b, c, d, e, f, g, h: 0, {}, "what to pass as 'h'"),
        (
            "gae",
            lambda a: 0,
            {"args": "rewards,values,next_values,done,gamma,lam"},
            "cannot be called",
        ),
        ("gae", batched, BATCHED | {"result": None}, "which to check"),
        ("gae", in_a_dict, {}, "with --result: adv"),
        (
            "gae",
            lambda r, v, masks, g, lam: 0,
            {"t_plus_one": True, "done": True},
            "name it not_done",
        ),
        ("gae", lambda r, v, dones: 0, {"t_plus_one": True}, "must become an argument"),
        ("gaussian_log_prob", lambda x, mean, std: 0, {}, "The input is a log"),
        ("gae", rl.gae, {"allow": "typo"}, "no known mistake"),
        ("softmax", rl.softmax, {"done": True}, "nothing that a single done flag"),
        ("soft_update", rl.soft_update, {"args": "tau"}, "a few lines"),
    ],
)
def test_options_that_do_not_fit_say_what_to_do(name, function, options, message):
    with pytest.raises(ValueError, match=message):
        rl.audit(name, function, **options)


ROWS = re.findall(
    r"\| `((?:sb3|gym)_\w+)` \| `(\w+)( --numpy)?` \| (\w+)(?:, `(\w+)`)?",
    (DOCS / "checker.md").read_text("utf-8"),
)


def test_the_findings_in_the_docs_are_what_it_finds():
    pytest.importorskip("stable_baselines3")
    peers = runpy.run_path(str(DOCS / "examples/peers.py"))
    assert len(ROWS) == 8
    for adapter, name, numpy, finding, mistake in ROWS:
        report = rl.audit(name, peers[adapter], arrays="numpy" if numpy else None)
        assert (report.finding, report.mistake) == (finding, mistake or None), report
