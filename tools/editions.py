"""Record a release's lessons: python -m tools.editions [FOLDER of its notebooks]

`class slides --from` can then tell a lecturer's edits from what later releases have changed.
"""

import json
import sys
from pathlib import Path

from rl_lessons.classroom.slides.edits import EDITIONS
from rl_lessons.classroom.slides.passages import passages
from rl_lessons.classroom.sources import read_notebook
from rl_lessons.course.table import LESSONS
from rl_lessons.launch.copies import shipped_folder


def main(folder: Path) -> None:
    editions = json.loads(EDITIONS.read_bytes())
    for path in filter(Path.is_file, (folder / lesson.file for lesson in LESSONS.values())):
        edition = " ".join(passage.fingerprint for passage in passages(read_notebook(path)))
        editions[path.stem] = list(dict.fromkeys([*editions.get(path.stem, []), edition]))
    EDITIONS.write_text(json.dumps(editions, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else shipped_folder("notebooks"))
