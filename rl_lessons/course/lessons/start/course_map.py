"""The map of the course: which lessons lead to which."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection, PathCollection
from matplotlib.patches import Rectangle
from matplotlib.textpath import TextPath
from matplotlib.transforms import IdentityTransform

from rl_lessons.course.kit.explorer import Explorer, notches
from rl_lessons.course.table import CORE, LESSONS, PARTS, START, in_order
from rl_lessons.drawing.style import EXACT, RIGHT, THIRD

_UNNEEDED = "#eeeeee"


def leading_to(goal: str) -> list[str]:
    """The labels of what the lesson needs, and of what those need in turn."""
    if goal == START.label:
        return []
    direct = [lesson.label for lesson in (START, *LESSONS[goal].prerequisites)]
    return in_order([*direct, *(earlier for label in direct for earlier in leading_to(label))])


def course_map() -> Explorer:
    """Every lesson, with the shortest way to one of them marked."""
    places = [(x, y) for y, part in enumerate(PARTS.values()) for x in range(len(part))]
    boxes = [Rectangle((x, y - 0.4), 0.94, 0.8) for x, y in places]
    # As outlines, the names draw several times faster than as text.
    names = [TextPath((7, -5), f"{k} {x.short_title}", size=16) for k, x in LESSONS.items()]
    edges = [EXACT if lesson in CORE else "none" for lesson in LESSONS.values()]

    def draw(ax: Axes, goal: str) -> str:
        before = leading_to(goal)
        fills = [RIGHT if k == goal else THIRD if k in before else _UNNEEDED for k in LESSONS]
        inks = ["white" if label == goal else EXACT for label in LESSONS]
        ax.add_collection(PatchCollection(boxes, facecolors=fills, edgecolors=edges, linewidths=2))
        at: dict[str, Any] = {
            "offsets": places,
            "offset_transform": ax.transData,
            "transform": IdentityTransform(),
        }
        ax.add_collection(PathCollection(names, facecolors=inks, linewidths=0, **at))
        ax.plot([], [], "s", ms=12, color=RIGHT, label="your goal")
        ax.plot([], [], "s", ms=12, color=THIRD, label="what it builds on")
        ax.plot([], [], "s", ms=12, mfc=_UNNEEDED, mec=EXACT, mew=2, label="the core five")
        way = f"first read {', '.join(before)}" if before else "you are here"
        return f"{LESSONS[goal]}: {way}."

    rows = {"ylim": (len(PARTS) - 0.5, -0.5), "yticks": range(len(PARTS)), "yticklabels": [*PARTS]}
    width = max(map(len, PARTS.values()))
    return Explorer(
        draw,
        {**rows, "xlim": (-0.08, width - 0.03), "xticks": [], "frame_on": False},
        controls={"goal": notches("the lesson you want", list(LESSONS), "12")},
        alt="The lessons as rows of boxes, with one picked out and those it builds on shaded.",
    )
