"""The marks in the form that the roster's learning platform imports."""

import re
from collections import Counter

from .gradebooks import csv_file
from .grades import Grade


def upload_csv(title: str, most: float, grades: list[Grade]) -> tuple[bytes, list[Grade]]:
    """And those who are left out, since they came from another kind of roster than the rest."""
    kinds = Counter(own.student.platform for own in grades)
    platform = max(kinds, key=lambda kind: (bool(kind), kinds[kind]))
    rows = []
    for own in (own for own in grades if own.student.platform == platform):
        row = own.student.columns or {"id": own.student.id, "name": own.student.name}
        if platform == "moodle":  # a worksheet is out of its own maximum, and skips any mark above
            maximum = own.student.cell("maximum grade")
            number = re.fullmatch(r"\d+([.,]\d+)?", maximum)
            scale = float(maximum.replace(",", ".")) / most if number and most else 1
            rows.append(row | {"Grade": f"{scale * min(max(own.score, 0), most):g}"})
        else:
            rows.append(row | {f"{title} score" if title in row else title: f"{own.score:g}"})
    if platform == "canvas":
        widest = max(rows, key=len)
        first, *_, last = widest
        rows.insert(0, dict.fromkeys(widest, "") | {first: "Points Possible", last: f"{most:g}"})
    return csv_file(rows), [own for own in grades if own.student.platform != platform]
