"""A term's worth of runs on one folder: late work, the lecturer's changes, and the upload."""

import csv
import io
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from nbgrader import api

from rl_lessons.classroom.assignment import Assignment
from tests.classroom.helpers import answers, assign, filled, grade, grades, hand_in, run

PEOPLE = {"007": "Zoë Müller", "2": "Li Wei", "3": "Sam Roe"}


@pytest.fixture(scope="module")
def term(tmp_path_factory):
    """The files, and their results. Each test starts with those, and so runs no notebook."""
    assign(folder := (root := tmp_path_factory.mktemp("term")) / "week", PEOPLE)
    files = {
        "inbox/a.ipynb": ("007", {}),
        "inbox/b.ipynb": ("2", {"gae": "trace_without_gamma"}),
        "later/c.ipynb": ("3", {}),
        "mended/b.ipynb": ("2", {}),
    }
    for name, (id_, mistakes) in files.items():
        hand_in(root, {name: filled(folder, id_, answers(folder, id_, **mistakes))})
    scratch = shutil.copytree(folder, tmp_path_factory.mktemp("scratch") / "week")
    assert grade(scratch, root) == 0
    shutil.copytree(scratch / "results", folder / "results")
    return root


@pytest.fixture
def week(term, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(term, tmp_path / "term"))
    assert grade("week", "inbox") == 0
    assert scores() == ["2", "1", "0"]
    return Path("week")


def scores():
    return [row["score"] for row in grades(Path("week")).values()]


def table(path="week/upload.csv"):
    return list(csv.reader(io.StringIO(Path(path).read_text("utf-8"))))


def edit(id_, path="week/grades.csv", **cells):
    rows = list(csv.DictReader(io.StringIO(Path(path).read_text("utf-8"))))
    with open(path, "w", newline="", encoding="utf-8") as file:
        (writer := csv.DictWriter(file, list(rows[0] | cells))).writeheader()
        writer.writerows(row | cells if row["id"] == id_ else row for row in rows)


def feedback(id_):
    return Path(f"week/feedback/{id_}.html").read_text("utf-8")


def test_a_late_file_alone_adds_one_mark(week):
    before, page = grades(week), feedback("2")
    shutil.rmtree("inbox")
    os.rename("later/c.ipynb", late := "roesam_LATE_3_990001_assignment_05.ipynb")
    assert grade(week, late) == 0
    after = grades(week)
    assert (after["007"], after["2"], feedback("2")) == (before["007"], before["2"], page)
    assert (after["3"]["score"], after["3"]["status"]) == ("2", "late")
    assert "was late" in feedback("3")


def test_a_better_late_version_counts_and_says_what_was_on_time(week):
    os.rename("mended", "late")
    assert grade(week, "late") == grade(week, "inbox") == 0
    row = grades(week)["2"]
    assert (row["score"], row["status"]) == ("2", "late; double submission")
    assert "What was on time earned 1." in row["notes"]


def test_the_same_work_in_a_second_zip_changes_nothing(week):
    before = grades(week)
    os.rename("inbox/a.ipynb", "inbox/renamed.ipynb")
    assert grade(week, shutil.make_archive("again", "zip", "inbox")) == 0
    assert grades(week) == before
    assert not (week / "replaced").exists()


def test_the_report_gives_names_the_maximum_and_the_mean(week):
    report = (week / "report.html").read_text("utf-8")
    assert "The maximum is 2, the mean 1.00" in report
    assert "<td>trace_without_gamma</td><td>Li Wei</td>" in report


def test_changed_marks_stay_everywhere_until_they_are_cleared(week):
    edit("2", **{"05_gae": "0.5"})
    edit("007", score="1.25", comment="Copied <from> the board.", checked_by="Ann")
    edit("007", notes="Spoke to her.")
    for source in ("later", "inbox"):
        assert grade(week, source) == 0
        assert scores() == [row[-1] for row in table()[1:]] == ["1.25", "1.5", "2"]
    first, second, third = grades(week).values()
    assert [row["status"] for row in (first, second, third)] == [
        "mark changed; comment changed",
        "mark changed",
        "ok",
    ]
    assert first["checked_by"] == "Ann"
    assert first["notes"] == "Spoke to her. The lecturer changed the score from 2 to 1.25."
    assert all(x in feedback("007") for x in ("Score: 1.25 of 2", "Copied &lt;from&gt; the"))
    assert not any(private in feedback("007") for private in ("Spoke", "Ann"))
    with api.Gradebook("sqlite:///week/gradebook.db") as book:
        assert [book.find_submission("week", id_).score for id_ in PEOPLE] == [1.25, 1.5, 2]

    edit("2", **{"05_gae": ""})
    edit("007", score="")
    assert grade(week, "mended") == 0
    assert scores() == ["2", "2", "2"]


@pytest.mark.parametrize("columns", [None, -1], ids=["whole", "without its keys"])
def test_a_table_that_excel_saved_in_europe_has_only_the_lecturers_change(week, columns):
    header, *rows = table("week/grades.csv")
    rows[0][0], rows[0][2], rows[1][2] = "7", "1,5", "1,00"
    with open("week/grades.csv", "w", newline="", encoding="cp1252") as file:
        lines = [header, *reversed(rows), ["", "mean", "0,83"]]
        csv.writer(file, delimiter=";").writerows(line[:columns] for line in lines)
    assert grade(week, "later") == 0
    assert scores() == ["1.5", "1", "2"]
    assert [row["status"] for row in grades(week).values()] == ["mark changed", "ok", "ok"]


def test_saving_a_table_from_before_the_last_run_takes_no_mark_away(week):
    shutil.copy("week/grades.csv", "open.csv")
    assert grade(week, "later") == 0
    edit("2", "open.csv", score="0")
    shutil.copy("open.csv", "week/grades.csv")
    assert grade(week, "inbox") == 0
    assert scores() == ["2", "0", "2"]


def test_a_mark_that_is_no_number_is_refused_and_left_in_place(week, capsys):
    edit("2", score="ask her")
    assert grade(week, "later") == 2
    assert "score of Li Wei (2) is 'ask her'" in capsys.readouterr().err
    assert scores() == ["2", "ask her", "0"]


def test_a_comment_in_the_feedback_outlives_new_marks_and_can_be_taken_out(week):
    comment = "Look at <code>gae</code> again, it's close."
    page = feedback("2").replace("</div>", f"<p>{comment}</p></div>", 1) + "\nSee me."
    (week / "feedback/2.html").write_text(page, "utf-8")
    for source in ("inbox", "mended"):
        assert grade(week, source) == 0
        assert feedback("2").count("Look at gae again, it's close.") == 1
        assert "comment changed" in grades(week)["2"]["status"]
    assert all(text in feedback("2") for text in ("Score: 2 of 2", "See me."))
    assert "trace_without_gamma" not in feedback("2")
    (week / "feedback/2.html").write_text(feedback("2").replace("See me.", ""), "utf-8")
    assert grade(week, "inbox") == 0
    assert "See me." not in feedback("2")


def test_a_locked_table_loses_neither_marks_nor_changes(week, capsys):
    def refusing(source, target, replace=os.replace):
        if Path(target).name == "grades.csv":
            raise PermissionError("The file is in use.")
        replace(source, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", refusing)
        assert grade(week, "later") == 0
    assert "grades.new-1.csv" in capsys.readouterr().out
    assert (scores(), table()[3][-1]) == (["2", "1", "0"], "2")
    edit("007", score="1")
    edit("2", "week/grades.new-1.csv", score="1.5")
    assert grade(week, "inbox") == 0
    assert scores() == ["1", "1.5", "2"]
    assert not list(week.glob("grades.new*"))


def test_a_doubtful_file_is_asked_about_until_it_is_placed(week, capsys):
    os.rename("later/c.ipynb", doubtful := "inbox/007_final.ipynb")
    for source in ("inbox", "mended"):
        assert grade(week, source) == 0
        assert "It may be from Zoë Müller (007) or Sam Roe (3)." in capsys.readouterr().out
    assert grades(week)["3"]["status"] == "missing"
    hand_in(Path("placed"), {"3/x.ipynb": Path(doubtful).read_bytes()})
    assert grade(week, "placed") == 0
    assert "match no student" not in capsys.readouterr().out
    assert scores() == ["2", "2", "2"]


def test_a_lost_ledger_loses_no_mark(week, capsys):
    edit("2", score="1.5")
    (week / "ledger.json").write_text("{")
    assert grade(week, "later") == 2
    assert "ledger.json is damaged" in capsys.readouterr().err
    (week / "ledger.json").unlink()
    assert grade(week, "later") == 0
    assert scores() == ["2", "1.5", "2"]


def uploaded(roster):
    Path("roster.csv").write_text(roster, "utf-8-sig")
    assert run("assign", "week", "--lessons", "05", "--roster", "roster.csv") == 0
    assert grade("week", "inbox") == 0
    return table()


@pytest.mark.parametrize("sis", ["", "SIS User ID,SIS Login ID,Integration ID,"])
def test_canvas_gets_its_own_columns_up_to_section_and_then_the_marks(week, sis):
    """Its importer counts its way to Section, and reads the maximum from Points Possible."""
    blank, ids = "," * sis.count(","), "s,l,," * bool(sis)
    lines = [
        f"Student,ID,{sis}Section,Notes,Quiz (41),Final Score",
        f"    Points Possible,,{blank},,10,(read only)",
        *(f'"{name}",{id_},{ids}"A, B",x,3,30' for id_, name in PEOPLE.items()),
        f'"Student, Test",99,{ids}A,,,',
    ]
    expected = [
        f"Student,ID,{sis}Section,week",
        f"Points Possible,,{blank},2",
        f'Zoë Müller,007,{ids}"A, B",2',
        f'Li Wei,2,{ids}"A, B",1',
        f'Sam Roe,3,{ids}"A, B",0',
    ]
    assert uploaded("\n".join(lines)) == list(csv.reader(expected))


def test_moodle_gets_its_ids_and_then_its_worksheet_out_of_its_own_maximum(week):
    listed = ["Full name,ID number,Email address,Groups"]
    listed += [f"{name},{id_},{id_}@example.org,A" for id_, name in PEOPLE.items()]
    assert uploaded("\n".join(listed))[:2] == [
        ["Full name", "ID number", "Email address", "week"],
        ["Zoë Müller", "007", "007@example.org", "2"],
    ]
    header = "Identifier,Full name,Email address,Status,Grade,Maximum Grade,Last modified (grade)"
    late = "Submitted for grading - 2 days late"
    lines = [
        f'Participant 8{id_},{name},{id_}@example.org,{late * (id_ == "2")},,"100,00",-,Old words'
        for id_, name in PEOPLE.items()
    ]
    rows = uploaded("\n".join([f"{header},Feedback comments", *lines]))
    assert rows[0] == header.split(",")
    assert [(row[0], row[4], row[6]) for row in rows[1:]] == [
        ("Participant 8007", "100", "-"),
        ("Participant 82", "50", "-"),
        ("Participant 83", "0", "-"),
    ]
    assert [row["status"] for row in grades(week).values()] == ["ok", "late", "missing"]


def test_grades_of_version_1_stay_with_the_lecturers_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(Path(__file__).parents[1] / "fixtures/grades_v1.zip") as archive:
        archive.extractall()
    week = Path("week")
    assert len(Assignment.read(week).students) == 3
    edit("2", **{"05_gae": "0.5"}, notes="Spoke to him.")
    page = feedback("007").replace("</div>", "<p>Well done.</p></div>", 1)
    (week / "feedback/007.html").write_text(page + "See me.", "utf-8")
    for source in ("later", "inbox"):  # first without the others' files, and then with them
        assert grade(week, source) == 0
        assert scores() == ["2", "1.5", "2"]
        rows = grades(week)
        assert [row["status"] for row in rows.values()] == ["comment changed", "mark changed", "ok"]
        assert (rows["2"]["mistakes"], rows["3"]["notes"]) == ("gae:trace_without_gamma", "")
        assert "Spoke to him." in rows["2"]["notes"]
        assert [feedback("007").count(text) for text in ("Well done.", "See me.")] == [1, 1]
        assert "decay by gamma * lam" in feedback("2")
        assert "From your lecturer" not in feedback("2") + feedback("3")
