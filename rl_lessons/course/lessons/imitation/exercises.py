"""The lesson's exercises: solutions, cases and known mistakes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, InvalidAnswer, Mistake, floats


def clone_policy(states: Tensor, labels: Tensor, *, n_states: int, n_actions: int) -> Tensor:
    counts = torch.zeros(n_states, n_actions)
    for state, label in zip(states.tolist(), labels.tolist(), strict=True):
        counts[state, label] += 1
    unseen = counts.sum(1) == 0
    counts[unseen] = counts.sum(0)
    return counts / counts.sum(1, keepdim=True)


def expected_cost(
    policy: Tensor, transitions: Tensor, costs: Tensor, *, start: int, horizon: int
) -> Tensor:
    moves = (policy[:, :, None] * transitions).sum(1)  # [state, next state]
    d, total = torch.zeros_like(costs), costs.new_zeros(())
    d[start] = 1
    for _ in range(horizon):
        d = d @ moves
        total = total + d @ costs
    return total


def dagger(
    states: Tensor, *, expert: Callable, fit: Callable, drive: Callable, rounds: int
) -> Tensor:
    labels = expert(states)
    policy = fit(states, labels)
    for _ in range(rounds):
        visited, _actions = drive(policy)
        states = torch.cat([states, visited])
        labels = torch.cat([labels, expert(visited)])
        policy = fit(states, labels)
    return policy


def _clone_cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(states: Any, labels: Any, n_states: int, n_actions: int) -> Case:
        data = {"states": torch.tensor(states), "labels": torch.tensor(labels)}
        return Case({**data, "n_states": n_states, "n_actions": n_actions})

    yield case([0, 0, 1], [0, 1, 1], 2, 2)
    yield case([0, 0, 0, 1], [0, 0, 1, 1], 2, 2)
    yield case([0, 0, 0, 2], [0, 0, 1, 1], 3, 3)
    yield case([1], [1], 3, 2)
    for steps, n_states, n_actions in ((9, 4, 2), (20, 5, 3), (30, 7, 4)):
        states = rng.integers(n_states - 1, size=steps)
        yield case(states, rng.integers(n_actions, size=steps), n_states, n_actions)


def _cost_cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(policy: Any, transitions: Any, costs: Any, start: int, horizon: int) -> Case:
        tables = {"policy": policy, "transitions": transitions, "costs": costs}
        return Case(
            {k: floats(x) for k, x in tables.items()} | {"start": start, "horizon": horizon}
        )

    stay_or_leave = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    for horizon in (1, 2, 3):
        yield case([[0.9, 0.1], [1, 0]], stay_or_leave, [0, 1], 0, horizon)
    for states, actions, start, horizon in ((3, 2, 1, 4), (3, 3, 2, 2), (4, 3, 0, 7)):
        yield case(
            rng.dirichlet([1] * actions, size=states),
            rng.dirichlet([0.5] * states, size=(states, actions)),
            rng.uniform(0.5, 5, states).round(1),
            start,
            horizon,
        )


def _dagger_cases(rng: np.random.Generator) -> Iterator[Case]:
    for states, best in (([0], [1, 1, 0, 1, 1, 0]), ([0, 3, 3], [0, 1, 1, 0, 1, 1])):
        for rounds in (0, 1, 2, 4):
            yield Case(
                {"states": torch.tensor(states), "best": torch.tensor(best), "rounds": rounds}
            )


def _on_a_ring(answer: Answer, states: Any, best: Any, rounds: int) -> Any:
    states, best = torch.as_tensor(states), torch.as_tensor(best)

    def fit(states: Tensor, labels: Tensor) -> Tensor:
        if not all(isinstance(x, Tensor) and x.ndim == 1 for x in (states, labels)):
            raise InvalidAnswer("`fit` takes two tensors `[steps]`. Join rounds with `torch.cat`.")
        if len(states) != len(labels):
            raise InvalidAnswer(f"`fit` was given {len(states)} states and {len(labels)} labels.")
        return (2 * states + labels).bincount(minlength=2 * len(best)).view(-1, 2)

    def drive(policy: Tensor) -> tuple[Tensor, Tensor]:
        actions, visited = policy.argmax(1), [0]
        for _ in range(2):
            visited.append((visited[-1] + 1 + int(actions[visited[-1]])) % len(best))
        return torch.tensor(visited), actions[visited]

    return answer(states, expert=lambda s: best[s], fit=fit, drive=drive, rounds=rounds)


def _cloning(
    count: Callable[[Tensor], Tensor] = lambda counts: counts,
    guess: Callable[[Tensor], Any] = lambda counts: counts.sum(0),
    shares: Callable[[Tensor], Tensor] = lambda counts: counts / counts.sum(1, keepdim=True),
) -> Answer:
    def wrong(states: Tensor, labels: Tensor, *, n_states: int, n_actions: int) -> Tensor:
        pairs = (n_actions * states + labels).bincount(minlength=n_states * n_actions)
        counts = count(pairs.view(n_states, n_actions).float())
        counts[counts.sum(1) == 0] = guess(counts)
        return shares(counts)

    return wrong


def _costing(total: Callable[[Tensor], Tensor], backward: bool = False) -> Answer:
    """With `total` of the expected costs at the times 0 to `horizon`."""

    def wrong(policy: Tensor, transitions: Tensor, costs: Tensor, **rest: int) -> Tensor:
        moves = (policy[:, :, None] * transitions).sum(1)
        moves = moves.T if backward else moves
        powers = torch.stack([moves.matrix_power(t) for t in range(rest["horizon"] + 1)])
        return total(powers[:, rest["start"]] @ costs)

    return wrong


def _dagger_but(fault: str) -> Answer:
    def wrong(states: Tensor, *, expert: Any, fit: Any, drive: Any, rounds: int) -> Tensor:
        labels = expert(states)
        first = before = policy = fit(states, labels)
        kept = {"forgets": 0, "keeps the demonstration": len(states)}.get(fault)
        for _ in range(rounds):
            visited, actions = drive(first if fault == "first drives" else policy)
            states = torch.cat([states[:kept], visited])
            labels = torch.cat([labels[:kept], actions if fault == "own" else expert(visited)])
            before, policy = policy, fit(states, labels)
        return before if fault == "stale" else policy

    return wrong


EXERCISES = (
    Exercise(
        name="clone_policy",
        prompt="Return the cloned policy, a table `[n_states, n_actions]`. `states` and `labels` "
        "are integer tensors `[steps]`, with at least one step. A state's row holds the share of "
        "each action among that state's labels, and a repeated pair counts every time. A state "
        "with no label gets the share of each action among all the labels.",
        solution=clone_policy,
        cases=_clone_cases,
        hints=(
            "Count first, in a table of zeros. A plain loop over the steps is fine.",
            "`counts.sum(0)` counts each action over all states. Put it in the empty rows.",
            "Then divide each row by its sum.",
        ),
        mistakes=(
            Mistake(
                "repeats_counted_once",
                "A repeated pair counts once, as with `counts[states, labels] += 1` on tensors.",
                "an action that the expert took once is as likely as its usual one.",
                (_cloning(count=lambda counts: counts.clamp(max=1)),),
                hint="Print your counts for data that holds the same pair twice.",
            ),
            Mistake(
                "unseen_rows_empty",
                "A state with no label is left without a policy: its row is 0, or 0 / 0.",
                "the learner crashes, or its values turn to NaN, at its first new state.",
                (
                    _cloning(guess=lambda counts: 0),
                    _cloning(
                        guess=lambda counts: 0,
                        shares=lambda counts: counts / counts.sum(1, keepdim=True).clamp(min=1),
                    ),
                ),
                hint="Does every row sum to 1?",
            ),
            Mistake(
                "unseen_rows_uniform",
                "A state with no label gets equal chances, and not the shares of all the labels.",
                "the learner wanders at random in new states, where a network keeps its habits.",
                (_cloning(guess=lambda counts: 1),),
                hint="Every label is action 1. What should a new state's row be?",
                kind="convention",
            ),
            Mistake(
                "rows_not_normalized",
                "The counts are not divided by their own row's sum.",
                "the rows are not probabilities.",
                (
                    _cloning(shares=lambda counts: counts),
                    _cloning(shares=lambda counts: counts / counts.sum(0)),
                ),
                hint="Does every row sum to 1?",
            ),
        ),
    ),
    Exercise(
        name="expected_cost",
        prompt="Return a policy's exact expected total cost over `horizon` steps, at least one, "
        "from the state `start`. `policy[s, a]` and `transitions[s, a, s2]` are probabilities, and "
        "all are tensors. Each step costs `costs[s2]`, for the state `s2` that it ends in. There "
        "is no discount.",
        solution=expected_cost,
        cases=_cost_cases,
        hints=(
            "First make one table `[s, s2]`: the chance of each next state under the policy.",
            "Keep a vector `d` with the chance of each state. It starts as 1 at `start`.",
            "At each step, first move `d` on, with `d @ table`, and then add `d @ costs`.",
        ),
        mistakes=(
            Mistake(
                "cost_before_the_step",
                "A step is charged for the state that it starts in, and not the one it ends in.",
                "the last step's error is free.",
                (_costing(lambda each: each[:-1].sum()),),
                hint="With a horizon of 1, can the policy change your result?",
            ),
            Mistake(
                "last_step_only",
                "Only the last step's cost is counted.",
                "a cost that grows with the square of the horizon seems to grow in proportion.",
                (_costing(lambda each: each[-1]),),
                hint="If every state costs 1, what do three steps cost?",
            ),
            Mistake(
                "distribution_never_moves",
                "Every step has the first step's state distribution.",
                "errors never compound, as if the learner were put back after each.",
                (_costing(lambda each: each[1] * (len(each) - 1)),),
                hint="Does the second step start from where the first one ended?",
            ),
            Mistake(
                "moves_transposed",
                "The table of moves is used the wrong way round: from the next state to this one.",
                "the chances of the states no longer sum to 1.",
                (_costing(lambda each: each[1:].sum(), backward=True),),
                hint="Print the sum of your state distribution after each step.",
            ),
        ),
    ),
    Exercise(
        name="dagger",
        prompt="Return the policy that DAgger ends with. `states` is a tensor of the states in a "
        "demonstration. `expert(states)` gives their labels, `fit(states, labels)` a policy, and "
        "`drive(policy)` the tensors `(states, actions)` of one episode of it. First fit the "
        "demonstration. Then, in each of `rounds` rounds, let the newest policy drive once, have "
        "the expert label its states, and fit again, on two tensors that hold all the data so "
        "far, repeats included.",
        solution=dagger,
        cases=_dagger_cases,
        call=_on_a_ring,
        setting="The checker's states lie in a ring, and the expert's label is `best[state]`.\n"
        "`fit` returns the count of each label in each state. `drive` visits three states from\n"
        "state 0, and takes the commonest label in each: action 0 moves on by one, and 1 by two.",
        hints=(
            "With no rounds, it is behaviour cloning: `fit(states, expert(states))`.",
            "`torch.cat([states, visited])` adds a round's states to the earlier ones.",
            "You have no use for the actions that `drive` returns.",
        ),
        mistakes=(
            Mistake(
                "own_actions_as_labels",
                "The new states are labelled with the learner's actions, and not the expert's.",
                "the data grows, the learner agrees with it, and the driving never improves.",
                (_dagger_but("own"),),
                hint="Who says what should have been done in the new states?",
            ),
            Mistake(
                "newest_round_only",
                "Each fit sees the newest round and no earlier one, so nothing is aggregated.",
                "once it drives well it forgets how to recover, and so gets worse again.",
                (_dagger_but("forgets"), _dagger_but("keeps the demonstration")),
                hint="How many labels does your last fit get?",
            ),
            Mistake(
                "first_clone_always_drives",
                "Every round is driven by the first policy, and not by the newest.",
                "it learns to mend the first clone's errors, and not its own.",
                (_dagger_but("first drives"),),
                hint="Which policy drives in the second round?",
            ),
            Mistake(
                "last_round_unused",
                "The policy that is returned has seen one round too few.",
                "with one round, it is only behaviour cloning.",
                (_dagger_but("stale"),),
                hint="With one round, how many fits should there be, and how many drives?",
            ),
        ),
    ),
)
