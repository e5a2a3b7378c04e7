"""The site's parts, on small inputs. The whole site is tested in tests/browser/test_site.py."""

import json
import os
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from rl_lessons.classroom.site import api, building, publishing

pytestmark = pytest.mark.filterwarnings("ignore:.myst_parser")  # its own use of Sphinx's API
OLD = {"index.html": "old", "same.css": "same", "gone/page.html": "gone"}
NEW = {"index.html": "new", "same.css": "same", "added/a.png": "a", "z.html": "z"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    found = {path.relative_to(folder).as_posix(): path.read_text() for path in files}
    found.pop(publishing.MANIFEST, None)
    return found


@pytest.fixture
def out(tmp_path):
    return tmp_path / "my pages" / "site"


@pytest.fixture
def build(out, monkeypatch):
    """The command, with given files in place of Sphinx's."""

    def run(files):
        for name in ("read_course", "read_pages", "which_copy", "gather"):
            monkeypatch.setattr(building, name, lambda *_, **__: [])
        monkeypatch.setattr(building, "render", lambda work, _: write(work / "html", files) or [])
        building.build_site(out, lambda line: None)

    return run


def test_a_rebuild_removes_old_pages_and_keeps_what_the_user_added(out, build):
    theirs = {"CNAME": "example.org", ".git/HEAD": "ref"}
    write(out, theirs)
    build(OLD)
    write(out, {"added/exam.pdf": "exam"})
    build(NEW)
    assert held(out) == NEW | theirs | {"added/exam.pdf": "exam"}
    assert not (out / "gone").exists()


@pytest.mark.parametrize("record", [None, "{", "[]", '{"sha256": 3}'])
def test_a_folder_in_other_use_is_refused(out, build, record):
    write(out, {"index.html": "mine"} | ({publishing.MANIFEST: record} if record else {}))
    with pytest.raises(ValueError, match="new or empty folder"):
        build(NEW)
    assert held(out) == {"index.html": "mine"}


@pytest.mark.parametrize("below", ["", "site"])
def test_a_file_is_no_folder(tmp_path, below):
    write(tmp_path, {"notes": "mine"})
    with pytest.raises(ValueError, match="notes is not a folder"):
        building.build_site(tmp_path / "notes" / below, print)


@pytest.mark.parametrize("name", ["index.html", "z.html"])
def test_an_edited_page_or_a_users_file_is_never_overwritten(out, build, name):
    build(OLD)
    write(out, {name: "mine"})
    with pytest.raises(ValueError, match=f"{name} was added or edited"):
        build(NEW)
    assert held(out) == OLD | {name: "mine"}
    (out / name).unlink()
    build(NEW)
    assert held(out) == NEW


def test_an_edited_page_is_kept_when_the_site_drops_it(out, build):
    build(OLD)
    write(out, {"gone/page.html": "mine"})
    build(NEW)
    assert held(out) == NEW | {"gone/page.html": "mine"}


def test_the_record_cannot_remove_a_file_outside_the_site(out, build):
    build(OLD)
    write(out.parent, {"outside": "old"})
    record = json.loads((out / publishing.MANIFEST).read_text())
    record["sha256"]["../outside"] = record["sha256"]["index.html"]
    write(out, {publishing.MANIFEST: json.dumps(record)})
    build(NEW)
    assert (out.parent / "outside").exists()


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize(
    ("call", "count"), [("fsync", 3), *(("replace", count) for count in range(1, 9))]
)
def test_a_build_that_stops_leaves_the_old_site(out, build, monkeypatch, error, call, count):
    build(OLD)
    real, calls = getattr(os, call), []

    def failing(*arguments, **keywords):
        calls.append(arguments)
        if len(calls) == count:
            raise error
        return real(*arguments, **keywords)

    monkeypatch.setattr(os, call, failing)
    with pytest.raises(error):
        build(NEW)
    assert held(out) == OLD
    build(NEW)
    assert held(out) == NEW


def example(x: "list[int]", *, then=sorted) -> int:
    """a*b*c, <tag> and __name__ cost $1 or $2, as in `x[*y]`.

    - is a minus here.
    """


PAGE = """\
# Front

[README](../README.md#limits), [source](../rl_lessons/cli.py), [folder](../docs/), [lost](lost.md),
[here](#A-heading), [there](page.md#A-heading), [file](data.py)

## A heading

$$a<b$$

<details><summary>Is $x$ big?</summary>

Yes.

</details>

"""


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    work = tmp_path_factory.mktemp("small").resolve()
    files = {
        "index.md": "# Home\n\n```{toctree}\ndocs/page\n```",
        "docs/page.md": PAGE + api._entry("example", example),
        "docs/data.py": "",
    }
    write(work / "source", files)
    warnings = building.render(work)
    page = BeautifulSoup((work / "html/docs/page.html").read_bytes(), "html.parser")
    return page.article, warnings


def test_a_link_out_of_the_site_becomes_words_and_a_broken_one_is_reported(small):
    page, warnings = small
    links = {link.text: link["href"] for link in page.p.select("a")}
    assert links.pop("file").endswith("/data.py")
    assert links == {"README": "../index.html", "here": "#a-heading", "there": "#a-heading"}
    assert "source, folder, lost" in page.p.text
    (warning,) = warnings
    assert warning.startswith(os.path.join("docs", "page.md"))
    assert "docs/lost.md" in warning


def test_maths_survives_a_less_than_sign_and_a_folds_title(small):
    page, _ = small
    assert page.select_one("div.math").text.strip() == r"\[a<b\]"
    assert page.summary.text == r"Is \(x\) big?"


def test_a_docstring_and_a_signature_read_as_they_were_written(small):
    page, _ = small
    assert page.dd.text.split() == example.__doc__.replace("`", "").split()
    assert page.dd.code.text == "x[*y]"
    assert "then=sorted) → int" in page.dt.text


def test_a_site_with_a_record_of_version_1_is_rebuilt(out, build):
    record = (Path(__file__).parents[1] / "fixtures/site_manifest_v1.json").read_text()
    write(out, {"index.html": "old", publishing.MANIFEST: record})
    build(NEW)
    assert held(out) == NEW
