"""The arguments of `rl-lessons class`. Standard library only, so that `--help` is quick."""

from typing import Any


def add_class(commands: Any) -> None:
    teach = commands.add_parser("class", help="slides, a site, assignments and grading, offline")
    actions = teach.add_subparsers(dest="action", required=True)

    site = actions.add_parser("site", help="build the course and its manual as a static site")
    site.add_argument("--out", required=True, metavar="DIR")
    site.add_argument("--from", dest="folder", metavar="LESSONS", help="a folder of your notebooks")
    site.add_argument(
        "--live", action="store_true",
        help="add sliders that move, and the slides; runs the lessons once, and keeps the frames",
    )  # fmt: skip
    site.add_argument(
        "--colab", metavar="URL", help="link exercises to the editions at this address"
    )

    slides = actions.add_parser("slides", help="write live decks, HTML slides and teaching notes")
    slides.add_argument("--out", required=True, metavar="DIR")
    slides.add_argument(
        "--lessons", nargs="+", metavar="LABEL",
        help="labels, or names of your own notebooks (default: all)",
    )  # fmt: skip
    slides.add_argument(
        "--from", dest="folder", metavar="LESSONS", help="a folder of your notebooks"
    )
    slides.add_argument(
        "--live", action="store_true",
        help="make the HTML slides' sliders move; runs the lessons once, and keeps the frames",
    )  # fmt: skip

    colab = actions.add_parser("colab", help="write editions of the lessons that run on Colab")
    colab.add_argument("--out", required=True, metavar="DIR")
    colab.add_argument(
        "--from", dest="folder", metavar="LESSONS", help="a folder of your notebooks"
    )
    colab.add_argument(
        "--source", required=True, metavar="REQUIREMENT",
        help="where they install the course from: its name, a wheel's URL or a git URL",
    )  # fmt: skip
    colab.add_argument("--url", help="the address that DIR will have, for links between editions")
    colab.add_argument("--site", metavar="URL", help="the site's address, for links to its pages")

    assign = actions.add_parser(
        "assign",
        help="write each student's own problems to DIR/release/ID/",
        epilog="Example: rl-lessons class assign week3 --lessons 04 05 --roster roster.csv",
    )
    assign.add_argument("dir", metavar="DIR", help="the assignment's folder")
    assign.add_argument("--lessons", nargs="+", default=[], metavar="LABEL")
    assign.add_argument("--roster", required=True, metavar="FILE", help="a CSV file of the class")
    assign.add_argument("--id", metavar="COLUMN", help="the roster's column of ids, if not found")
    assign.add_argument("--name", metavar="COLUMN", help="its column of names, if not found")
    assign.add_argument(
        "--exercise", action="extend", nargs="+", default=[], metavar="FILE.py",
        help="exercises of your own; those in DIR/exercises/ are added too",
    )  # fmt: skip

    grade = actions.add_parser(
        "grade",
        help="mark submissions, and add them to DIR/grades.csv, upload.csv, feedback and a report",
        epilog="Students' code runs in a sandbox, without your files or the network. Earlier "
        "marks, and your own changes to them, are kept.",
    )
    grade.add_argument("dir", metavar="DIR", help="the folder that `assign` made")
    grade.add_argument("submissions", metavar="SUBMISSIONS", help="a folder, a zip or one file")
    grade.add_argument(
        "--trust", action="store_true",
        help="use no sandbox: students' code runs as you, with your files and your network",
    )  # fmt: skip
    grade.add_argument("--workers", type=int, metavar="N", help="default: one a core")
    grade.add_argument(
        "--timeout", type=int, default=10, metavar="SECONDS",
        help="of work or sleep for each cell; a notebook gets six times this (default: 10)",
    )  # fmt: skip
    grade.add_argument(
        "--memory", type=int, default=2000, metavar="MB",
        help="for each notebook, beyond what torch needs (default: 2000)",
    )  # fmt: skip
