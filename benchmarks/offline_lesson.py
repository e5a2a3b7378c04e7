"""Train lesson 28's learners on its two pendulum data sets, and store what the lesson shows."""

import json

from rl_lessons.course.lessons.offline import pendulum


def main() -> None:
    text = json.dumps(pendulum.on_the_pendulum(train=True))
    rounded = json.loads(text, parse_float=lambda x: round(float(x), 1))
    pendulum.FILE.write_text(json.dumps(rounded, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
