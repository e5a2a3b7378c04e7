from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.experiments import statistics, verdicts
from tests.experiments.test_statistics import SHAPES

FEW = st.lists(st.integers(-3, 3), min_size=2, max_size=6).map(np.array)


def comparison(rows):
    return rl.Comparison(
        {
            f"v{i}": SimpleNamespace(
                seeds=range(len(own)), diverged={}, interrupted=False, scores=lambda own=own: own
            )
            for i, own in enumerate(rows)
        }
    )


def library_verdicts(rows):
    return [found.verdict for found in comparison(rows).findings().values()][1:]


def course_table(rows):
    return str(course.compare({f"v{i}": own for i, own in enumerate(rows)}, "x"))


def course_verdicts(rows):
    return [
        line.split("|")[-2].strip() for line in course_table(rows).splitlines()[3:][: len(rows) - 1]
    ]


@given(FEW, FEW)
def test_the_rank_test_counts_every_deal_ties_and_all(a, b):
    def gap(x, y, axis):
        return abs(stats.mannwhitneyu(x, y, axis=axis, method="asymptotic").statistic - half)

    half = len(a) * len(b) / 2
    theirs = stats.permutation_test((a, b), gap, alternative="greater", n_resamples=np.inf)
    assert verdicts.rank_test(a, b) == pytest.approx(theirs.pvalue)


@given(FEW)
def test_the_sign_flip_test_counts_every_flip(differences):
    differences = np.append(differences, 5)  # which makes each size a whole number of thousandths
    signs = np.array(list(np.ndindex(*[2] * len(differences)))) * 2 - 1
    counted = np.mean(abs(signs @ differences) >= abs(differences.sum()))
    for scale in (1, 2.0**-1000, 2.0**1000):
        assert verdicts.sign_flip_test(differences * scale) == pytest.approx(counted, abs=1e-9)


def test_rounding_lets_no_more_than_5_flips_in_100_earn_a_verdict():
    sizes = np.random.default_rng(0).lognormal(size=10)
    signs = np.array(list(np.ndindex(*[2] * 10))) * 2 - 1
    assert 0.045 < np.mean([verdicts.sign_flip_test(own * sizes) <= 0.05 for own in signs]) <= 0.05


def test_many_seeds_get_nearly_the_exact_p_value():
    a, b = np.random.default_rng(0).normal([[0], [0.4]], size=(2, 70))
    exact = stats.mannwhitneyu(a, b, method="exact").pvalue
    assert verdicts.rank_test(a, b) == pytest.approx(exact, abs=0.001)
    exact = stats.fisher_exact([[30, 70], [45, 55]]).pvalue
    won = np.arange(100) < [[30], [45]]
    assert verdicts.rank_test(*won.astype(float)) == pytest.approx(exact, abs=0.001)


def test_holm_stops_at_the_first_failure():
    assert verdicts.holm([0.04, 0.001, 0.03]) == [False, True, False]
    assert verdicts.holm([0.04, 0.001, 0.02]) == [True, True, True]
    assert verdicts.holm([]) == []


@pytest.mark.parametrize("judge", [library_verdicts, course_verdicts])
@pytest.mark.parametrize(("variants", "seeds"), [(2, 6), (6, 16)])
def test_when_nothing_differs_few_tables_hold_a_verdict(judge, variants, seeds, monkeypatch):
    monkeypatch.setattr(statistics, "_RESAMPLES", 20)  # no verdict depends on them
    tables = [
        own
        for shape in SHAPES.values()
        for own in shape.rvs((150, variants, seeds), random_state=0)
    ]
    wrong = sum(any("no clear" not in verdict for verdict in judge(own)) for own in tables)
    assert 0 < wrong <= stats.binom.ppf(0.99, len(tables), 0.05)


def test_a_real_difference_is_found_among_many_that_are_not():
    rows = np.random.default_rng(0).normal([[0], [2], [-2], [0], [0], [0]], size=(6, 16))
    assert library_verdicts(rows) == ["better", "worse", *["no clear difference"] * 3]
    assert course_verdicts(rows) == ["higher", "lower", *["no clear difference"] * 3]


@pytest.mark.parametrize(
    ("judge", "variants", "fewest"),
    [
        (library_verdicts, 2, 4),
        (library_verdicts, 6, 5),
        (course_verdicts, 2, 6),
        (course_verdicts, 6, 8),
    ],
)
def test_too_few_seeds_means_that_no_result_would_do(judge, variants, fewest):
    rows = np.arange(variants * fewest).reshape(variants, fewest)
    assert set(judge(rows)) <= {"better", "higher"}
    assert set(judge(rows[:, 1:])) == {"no clear difference (too few seeds)"}


@pytest.mark.parametrize(
    ("table", "fewest"), [(lambda rows: repr(comparison(rows)), 10), (course_table, 16)]
)
def test_a_table_explains_an_interval_that_is_missing_or_disagrees(table, fewest):
    first = np.arange(16.0)
    slightly = np.roll(first, 2) + 6 + np.tile([-6, 6], 8)
    assert "no clear" not in table([first, slightly])
    assert "disagree" not in table([first, slightly])
    crowded = table([first, slightly, *[first] * 8])
    assert 'disagree for "v1".' in crowded
    assert "all 9 comparisons" in crowded
    short = table([first[: fewest - 1], slightly[: fewest - 1]])
    assert f"needs {fewest} or more seeds" in short
    assert "nan" not in short
    assert "[" not in short


@pytest.mark.parametrize(("seeds", "offered"), [(9, False), (10, True)])
def test_a_run_and_its_plot_speak_of_an_interval_only_if_they_have_one(seeds, offered):
    world = rl.CartPole(time_limit=10)
    run = rl.train("reinforce", world, steps=100, seeds=seeds, envs=2, rollout=25, progress=False)
    for text in (repr(run), run.plot().alt):
        assert ("95% interval" in text) == offered
        assert ("too few" in text) != offered
        assert "nan" not in text
