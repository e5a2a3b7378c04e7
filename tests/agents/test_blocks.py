"""An agent takes its blocks as arguments: a right one changes nothing, and a wrong one does."""

import inspect

import pytest
import torch
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.course.catalogue import find
from tests.agents.cases import CASES, weights


def trained(case, **more):
    agent, env, settings = CASES[case]
    world = {"CartPole-v1": rl.CartPole(12), "Pendulum-v1": rl.Pendulum(12)}.get(env, env)
    return rl.train(agent, world, seeds=2, steps=300, **settings | more)


@pytest.mark.parametrize(
    ("case", "block", "mistake", "more"),
    [
        ("ppo", "gae", "time_limit_as_terminal", {}),
        ("ppo", "merge_moments", "gap_term_missing", {}),
        ("ppo", "forward_filter", "carried_across_episodes", {}),
        ("ppo_rnd", "gae", "td_errors_only", {}),
        ("ppo_rnd", "forward_filter", "filter_runs_backward", {}),
        ("dqn", "reservoir_slot", "always_kept", {"eviction": "reservoir"}),
        ("sac", "squashed_log_prob", "no_jacobian", {}),
        ("meta_critic", "sgd_step", "first_order", {"meta_lr": 0.1}),
    ],
)
def test_an_exercises_solution_and_its_mistakes_run_inside_an_agent(case, block, mistake, more):
    exercise, library = find(block), weights(trained(case, **more))
    right = weights(trained(case, **more, **{block: exercise.solution}))
    wrong = weights(trained(case, **more, **{block: exercise.mistake(mistake).versions[0]}))
    assert (right - library).abs().max() < 1e-4 < 1e-3 < (wrong - library).abs().max()


@pytest.mark.parametrize(
    "case", ["reinforce", "ppo_continuous", "dqn", "sac", "td3", "meta_critic", "imagination"]
)
def test_every_block_with_a_default_is_really_called(case):
    called, parameters = (
        set(),
        inspect.signature(getattr(rl.agents, CASES[case][0]).train).parameters,
    )

    def spy(name):
        def block(*args, **keywords):
            called.add(name)
            return parameters[name].default(*args, **keywords)

        return block

    names = {name for name, p in parameters.items() if inspect.isfunction(p.default)}
    names -= {"gaussian_log_prob"} if case == "reinforce" else set()
    more = {"eviction": "reservoir"} if case == "dqn" else {}
    spied = trained(case, **more, **{name: spy(name) for name in names})
    assert called == names != set()
    assert_close(weights(spied), weights(trained(case, **more)))


def test_a_block_gets_the_shapes_of_its_exercise_and_may_answer_in_numpy():
    def gae(rewards, *series, **rest):
        assert rewards.ndim == 2
        return rl.gae(rewards, *series, **rest).double().numpy()

    assert_close(weights(trained("ppo", gae=gae)), weights(trained("ppo")))
    with pytest.raises(rl.ShapeError, match="Your gae returned shape"):
        trained("ppo", gae=lambda rewards, *_, **__: rewards[1:])
    with pytest.raises(ValueError, match="carries no gradient"):
        rl.train(
            "reinforce",
            "Pendulum-v1",
            steps=8,
            gaussian_log_prob=lambda *x: rl.gaussian_log_prob(*x).detach(),
        )


def test_dqn_learns_a_task_that_only_relabelled_old_data_describes():
    maze, old = rl.Maze("S.G"), rl.ReplayBuffer(None)
    rng = torch.Generator().manual_seed(0)
    data = rl.Collector(maze).collect(lambda obs: torch.randint(4, (1, 1), generator=rng), 300)
    old.extend(**{name: x.flatten() for name, x in data.items()})

    def shun_the_goal(batch):
        return -5 * batch["next_obs"][:, 2]  # observations are one-hot by now

    options = {"steps": 2000, "seeds": 3, "warmup": 0, "hidden": 16, "gamma": 0.5, "lr": 0.01}
    options |= {"replay": "mixed", "mix": 0.0, "old_data": old}
    beside_the_goal = torch.ones(3, 1, dtype=torch.int64)
    assert (rl.train("dqn", maze, **options).policy(beside_the_goal) == 1).all()
    assert (
        rl.train("dqn", maze, **options, relabel=shun_the_goal).policy(beside_the_goal) != 1
    ).all()
    assert old.state_dict()["rows"]["reward"].min() == 0
    with pytest.raises(rl.ShapeError, match="old_data's obs"):
        rl.train("dqn", "CartPole-v1", **options)
