"""An answer's exception, in words that point at the answer's own line."""

import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

_OURS = (str(Path(__file__).resolve().parents[1]), "<the checker>", "<frozen ")
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_ADVICE = {
    "is ambiguous": "`if` can test only one element, and this input has several side by side. "
    "`torch.where(condition, a, b)` chooses for each.",
    "with a bool tensor is not supported": "The flags are boolean. `~flag` is the opposite of one, "
    "and `flag.float()` is a number.",
    "modified by an inplace operation": "Autograd needs a tensor that was later overwritten. "
    "Collect the rows in a list, and `torch.stack` them.",
    "maximum recursion depth": "It calls itself without end. Add a case that stops.",
}


def describe_error(error: BaseException) -> str:
    text = f"It raised {type(error).__name__}: {str(error)[:500]}".rstrip(": ")
    text += last_user_line(traceback.walk_tb(error.__traceback__))
    return "\n".join([text, *(advice for sign, advice in _ADVICE.items() if sign in str(error))])


def last_user_line(stack: Iterable[tuple[FrameType, int]]) -> str:
    """The last line that ran outside this package and, if there is one, outside any library."""
    frames = traceback.StackSummary.extract(iter(stack), lookup_lines=False)
    theirs = [frame for frame in frames if not frame.filename.startswith(_OURS)]
    own = [frame for frame in theirs if not frame.filename.startswith(_INSTALLED)]
    if not (chosen := own or theirs):
        return ""
    last = chosen[-1]
    return f"\nat line {last.lineno}, in {last.name}: {last.line or ''}".rstrip(": ")
