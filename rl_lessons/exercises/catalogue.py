"""Every exercise, by name."""

from .records import Exercise
from .topics import buffers, distributions, hotplug, normalization, returns

EXERCISES = {
    exercise.name: exercise
    for topic in (returns, buffers, normalization, distributions, hotplug)
    for exercise in topic.EXERCISES
}


def find(name: str) -> Exercise:
    if not isinstance(name, str) or name not in EXERCISES:
        raise ValueError(
            f"There is no exercise called {name!r:.60}. Pass its name first, as in "
            f"rl.check('gae', my_gae). The names are: {', '.join(EXERCISES)}."
        )
    return EXERCISES[name]
