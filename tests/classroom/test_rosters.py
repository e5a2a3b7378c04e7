import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rl_lessons.classroom.assigning.rosters import read_roster
from rl_lessons.classroom.assignment import file_name

CLASS = [("007", "Zoë Müller"), ("0120", "José O'Neil")]
PLAIN = "id,name\n007,Zoë Müller\n0120,José O'Neil\n"
SAVED = {
    "plain": PLAIN,
    "excel in Europe": PLAIN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "accents apart": PLAIN.replace("ë", "e\u0308"),
    "titles and notes": f"sep=,\nRL, spring term\n,\n{PLAIN},\nTotal,2\nExported on 3 May\n",
    "zeros kept as text": PLAIN.replace("007", '"=""007"""').replace("0120", "'0120"),
    "joined, with a student in both": PLAIN + "id,name\n007,Zoë Müller\n",
    "canvas": "Student,ID,SIS User ID,SIS Login ID,Section,Quiz (41)\n,,,,,Manual Posting\n"
    "    Points Possible,,,,,10.00\nZoë Müller,007,a1,zm,RL,3\nJosé O'Neil,0120,a2,jo,RL,\n"
    '"Student, Test",99,,5f3a,RL,\n',
    "moodle": '"First name","Last name","ID number",Institution,"Email address"\n'
    "Zoë,Müller,007,,z@example.org\nJosé,O'Neil,0120,,j@example.org\n",
}


def read(tmp_path, content, *columns):
    (path := tmp_path / "roster.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return [(s.id, s.name) for s in read_roster(path, *columns or (None, None))]


@pytest.mark.parametrize("how", SAVED)
def test_however_it_was_saved_it_reads_the_same(how, tmp_path):
    assert read(tmp_path, SAVED[how]) == CLASS


def test_other_columns(tmp_path):
    without_numbers = SAVED["moodle"].replace("007", "").replace("0120", "")
    assert read(tmp_path, without_numbers)[0] == ("z@example.org", "Zoë Müller")
    german = PLAIN.replace("id,name", "Matrikelnummer,Teilnehmer")
    assert read(tmp_path, german, "Matrikelnummer", "teilnehmer") == CLASS
    assert read(tmp_path, "name,id\nSum Yi,5\nCount,s6\n") == [("5", "Sum Yi"), ("s6", "Count")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("id,name\n", "has 0"),
        ("who,mark\na,1\n", "--id and --name"),
        (PLAIN + "007,Another\n", "lines 2 and 4 both have the id"),
        (PLAIN + "ab,X\nAB,Y\n", "both have the id"),
        (PLAIN + ",Li Wei\n", "line 4 has no 'id'"),
        (PLAIN + "9,Wei, Li\n", "line 4 has more cells"),
        (PLAIN + "2.02E+11,Li Wei\n", "rounded"),
        (PLAIN + f"9,{'x' * 201}\n", "over 200"),
        (PLAIN + "".join(f"s{i},x\n" for i in range(999)), "has 1,001"),
        (b"PK\x03\x04 a workbook", "save it as CSV"),
    ],
    ids=lambda x: str(x)[-24:],
)
def test_what_cannot_be_read_names_its_cause(content, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, content)


@given(st.lists(st.text("ab<>=+./,;\"'é李", min_size=1), min_size=1), st.sampled_from(",;\t"))
def test_any_names_come_back(tmp_path_factory, names, delimiter):
    people, text = [(f"{i:03}", name) for i, name in enumerate(names)], io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("id", "name"), *people])
    assert read(tmp_path_factory.getbasetemp(), text.getvalue()) == people


@given(st.text(st.sampled_from("a.-/\\%2E:é "), min_size=1), st.text("a.%2E", min_size=1))
def test_an_id_becomes_a_name_of_its_own_that_leaves_no_folder(first, second):
    name = file_name(first)
    assert not set(name) & set("/\\: ")
    assert ".." not in name
    assert name[0] not in ".-"
    assert (name == file_name(second)) == (first == second)


def test_usual_ids_are_kept_and_windows_devices_are_not():
    assert [file_name(x) for x in ("007", "z.m@example.org", "con")] == [
        "007",
        "z.m@example.org",
        "%63on",
    ]
    assert len(file_name("李" * 200)) < 120
