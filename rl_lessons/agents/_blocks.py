"""A user's function in the place of a block. It is given what its exercise promised it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..blocks._inputs import as_tensor
from ..blocks.errors import ShapeError

_RETURNS = ("discounted_returns", "n_step_returns", "lambda_returns", "gae")
_ELEMENTWISE = ("forward_filter", "squashed_log_prob", "clipped_objective")
_ONE_SEED: dict[str, Callable[..., tuple[int, ...]]] = {  # the result's shape, from the arguments
    "completion_mask": lambda tokens, *_: tokens.shape,
    "token_log_probs": lambda _, tokens: tokens[..., 1:].shape,
    "masked_mean": lambda x, *_: x.shape[:-1],
    "group_advantages": lambda rewards: rewards.shape,
    "kl_estimate": lambda log_prob, *_: log_prob.shape,
    "clipped_token_loss": lambda *_: (),
    "dpo_loss": lambda chosen, *_: chosen.shape,
    "cloning_loss": lambda *_: (),
    "td3_bc_loss": lambda *_: (),
}


def adapted(name: str, block: Any) -> Any:
    """Returns get `[T, B]`, with seeds and environments side by side. Results become tensors."""
    if name in _ONE_SEED:
        return _seed_by_seed(name, block)
    if name not in (*_RETURNS, *_ELEMENTWISE, "gaussian_log_prob"):
        return block

    def call(first: Tensor, *args: Any, **keywords: Any) -> Tensor:
        flat: Callable[[Any], Any] = _columns if name in _RETURNS else lambda x: x
        given = flat(first)
        answer = block(given, *map(flat, args), **{k: flat(x) for k, x in keywords.items()})
        expected = given.shape[:-1] if name == "gaussian_log_prob" else given.shape
        result = _checked(name, answer, expected).to(first)
        return result.reshape(first.shape) if name in _RETURNS else result

    return call


def _seed_by_seed(name: str, block: Any) -> Callable[..., Tensor]:
    """Such a block may average over its batch, rightly or not, so it never sees two seeds."""

    def call(*args: Any, **keywords: Any) -> Tensor:
        results = []
        for seed in range(len(args[0])):
            own = [x[seed] if isinstance(x, Tensor) else x for x in args]
            results.append(_checked(name, block(*own, **keywords), _ONE_SEED[name](*own)))
        dtype = torch.bool if name == "completion_mask" else args[0].dtype
        return torch.stack(results).to(args[0].device, dtype)

    return call


def _checked(name: str, answer: Any, expected: tuple[int, ...]) -> Tensor:
    result = as_tensor(f"The result of {name}", answer)
    if result.shape != expected:
        raise ShapeError(
            f"Your {name} returned shape {list(result.shape)}, but must give {list(expected)}."
        )
    return result


def _columns(x: Any) -> Any:
    return x.flatten(1) if isinstance(x, Tensor) else x
