"""A public function keeps its readable body, and tries a faster way first."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def shortcut(fast: Callable[..., Any]) -> Callable[[F], F]:
    """`fast` takes the common, valid case. For any other it changes nothing and returns
    NotImplemented, and the body runs, which has all the rarer cases and the error messages."""

    def decorate(body: F) -> F:
        @functools.wraps(body)
        def either(*args: Any, **keywords: Any) -> Any:
            try:
                if (result := fast(*args, **keywords)) is not NotImplemented:
                    return result
            except TypeError as error:
                if error.__traceback__ and error.__traceback__.tb_next:
                    raise  # it was not the arguments' names, which the body complains about
            return body(*args, **keywords)

        return cast(F, either)

    return decorate
