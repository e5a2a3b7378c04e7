import pytest
import torch

import rl_lessons as rl
from rl_lessons import reference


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
