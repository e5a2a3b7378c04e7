"""What the tests know about each exercise, by its name, gathered from the files in topics/.

RIGHT      three or more right answers, each written in another way than the solution
INPUTS     a function from a `fuzzing.Draw` to random arguments
ALIKE      for scripts, which have no fuzzer: the lines of mutants that behave as the solution does
PLUGS      (monkeypatch, answer) -> None, which puts an answer in the library's place
TESTED_IN  the module of tests that must then catch each mistake, or None if the library has no
           code of its own for the exercise
"""

import importlib
from pathlib import Path

from tests.checking import fuzzing, plugs, right_answers

_TOPICS = [
    importlib.import_module(f"tests.checking.topics.{path.stem}")
    for path in sorted(Path(__file__).parent.glob("topics/*.py"))
] + [fuzzing, plugs, right_answers]

RIGHT, INPUTS, ALIKE, PLUGS, TESTED_IN = (
    {name: x for topic in _TOPICS for name, x in getattr(topic, table, {}).items()}
    for table in ("RIGHT", "INPUTS", "ALIKE", "PLUGS", "TESTED_IN")
)
