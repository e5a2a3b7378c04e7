"""A graded problem on which weights learn from which loss."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Exercise, Mistake, floats
from rl_lessons.course.kit.problems import Problem, Twist


def routed_losses(
    obs: Tensor,
    taken: Tensor,
    rewards: Tensor,
    next_obs: Tensor,
    encoder: Tensor,
    actor: Tensor,
    critic: Tensor,
) -> tuple[Tensor, Tensor]:
    def q(h: Tensor, action: Tensor, weights: Tensor) -> Tensor:
        return h @ weights[0] + action * (h @ weights[1])

    h, next_h = torch.tanh(obs @ encoder), torch.tanh(next_obs @ encoder)
    target = (rewards + 0.9 * q(next_h, torch.tanh(next_h @ actor), critic)).detach()
    errors = q(h, taken, critic) - target
    critic_loss = errors.square().mean()

    seen = h.detach()
    chosen = torch.tanh(seen @ actor)
    actor_loss = -q(seen, chosen, critic.detach()).mean()
    return critic_loss, actor_loss


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    for rows, size, features in ((3, 2, 2), (4, 3, 2), (5, 2, 3), (6, 3, 4), (8, 2, 2)):
        shapes = {"obs": (rows, size), "taken": (rows,), "rewards": (rows,)}
        shapes |= {"next_obs": (rows, size), "encoder": (size, features)}
        shapes |= {"actor": (features,), "critic": (2, features)}
        yield Case({k: floats(rng.uniform(-1, 1, shape).round(2)) for k, shape in shapes.items()})


_RETURN = "    return critic_loss,"

PROBLEMS = (
    Problem(
        Exercise(
            name="routed_losses",
            lesson="16",
            prompt="An actor and a critic share an encoder. `obs` and `next_obs` are `[N, D]`, and "
            "the actions `taken` and the `rewards` are `[N]`. An observation's features are "
            "`h = tanh(obs @ encoder)`, the actor's action is `π(h) = tanh(h @ actor)`, and "
            "`Q(h, a) = h @ critic[0] + a * (h @ critic[1])`. Return two losses.\n\n"
            "- The critic's is the mean square of the errors `Q(h, taken) - target`, where "
            "`target = rewards + 0.9 * Q(h', π(h'))` at the next features. It trains `critic` and "
            "`encoder` only, and the target counts as a constant.\n"
            "- The actor's is minus the mean of `Q(h, π(h))`. It trains `actor` only.",
            solution=routed_losses,
            cases=_cases,
            outputs=("critic_loss", "actor_loss"),
            differentiable=("encoder", "actor", "critic"),
            needs_gradient=True,
            hints=(),
            mistakes=(
                Mistake(
                    "nothing_frozen",
                    "The actor's loss reaches the critic's weights.",
                    "the critic learns to say that every action is splendid.",
                    (),
                    hint="Which losses give `critic` a gradient?",
                ),
                Mistake(
                    "path_to_the_actor_cut",
                    "The action is detached on its way into the critic, so Q teaches it nothing.",
                    "the critic learns, and the actor takes no notice of it.",
                    (),
                    hint="By which route does Q reach `actor`?",
                ),
                Mistake(
                    "target_not_detached",
                    "The critic's loss sends a gradient through its own target.",
                    "the target moves to meet the prediction, and the actor helps it to.",
                    (),
                    hint="Should the critic's loss give `actor` a gradient?",
                ),
                Mistake(
                    "actor_trains_the_encoder",
                    "The actor's loss reaches the shared encoder.",
                    "the features drift to wherever the critic is most hopeful.",
                    (),
                    hint="Call `backward` on the actor's loss alone, and look at every `.grad`.",
                ),
                Mistake(
                    "encoder_never_learns",
                    "The features are detached for the critic as well as for the actor.",
                    "the encoder keeps its random weights, and nothing says so.",
                    (),
                    hint="Which loss gives `encoder` a gradient?",
                ),
            ),
        ),
        repair=True,
        twists=(
            Twist(
                "The critic is conservative. Its loss gains $weight times the mean of "
                "`(Q(h, π(h)) - Q(h, taken))**2`. This term trains `critic` and `encoder` through "
                "both values of Q, and in it the action `π(h)` counts as a constant.",
                {
                    _RETURN: "    gap = q(h, chosen.detach(), critic) - q(h, taken, critic)\n"
                    "    critic_loss = critic_loss + $weight * gap.square().mean()\n" + _RETURN
                },
                {"weight": (0.5, 4.0)},
            ),
            Twist(
                "The actor also imitates pleasant surprises. Its loss gains $weight times the "
                "mean of `w * (π(h) - taken)**2`, where `w = sigmoid(target - Q(h, taken))`. "
                "This term too trains `actor` only, and in it w counts as a constant.",
                {
                    _RETURN: "    w = torch.sigmoid(-errors).detach()\n"
                    "    imitation = (w * (chosen - taken).square()).mean()\n"
                    "    actor_loss = actor_loss + $weight * imitation\n" + _RETURN
                },
                {"weight": (0.5, 4.0)},
            ),
            Twist(
                "The critic is wary of hope. In its loss, the square of an error that is above 0 "
                "is multiplied by $kappa. The mean is still over all N rows.",
                {"errors.square()": "(torch.where(errors > 0, $kappa, 1.0) * errors.square())"},
                {"kappa": (1.5, 4.0)},
            ),
        ),
        mistakes={
            "nothing_frozen": {"critic.detach()": "critic"},
            "path_to_the_actor_cut": {"-q(seen, chosen,": "-q(seen, chosen.detach(),"},
            "target_not_detached": {"target = (rewards": "target = rewards", ")).detach()": ")"},
            "actor_trains_the_encoder": {
                "    seen = h.detach()\n": "",
                "seen @": "h @",
                "q(seen,": "q(h,",
            },
            "encoder_never_learns": {"errors = q(h,": "errors = q(h.detach(),"},
        },
    ),
)
