"""Everything that needs the whole site, which is built once. Only some of it needs Chromium."""

import base64
import json
import re
import socket
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup

from rl_lessons import cli
from rl_lessons.classroom.site import building
from rl_lessons.launch.copies import shipped_notebooks
from tests.browser.serving import serving

pytestmark = pytest.mark.filterwarnings("ignore:.myst_parser")  # its own use of Sphinx's API
ROOT = Path(__file__).parents[2]
each_notebook = pytest.mark.parametrize("notebook", shipped_notebooks(), ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, built = tmp_path_factory.mktemp("site"), SimpleNamespace()
    render = building.render

    def watched(work, settings):
        built.work, built.warnings = work, render(work, settings)
        return built.warnings

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(building, "render", watched)
        patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("The build is not offline."))
        patch.setenv("PATH", "")  # so that it cannot lean on node
        assert cli.main(["class", "site", "--out", str(folder)]) == 0
    built.folder = folder.resolve()
    built.pages = {
        path.relative_to(folder).as_posix(): BeautifulSoup(path.read_bytes(), "html.parser")
        for path in sorted(folder.rglob("*.html"))
    }
    return built


@pytest.fixture(scope="module")
def served(site):
    with serving(site.folder) as address:
        yield address


def article(site, notebook):
    return site.pages[f"notebooks/{notebook.stem}.html"].article


def outputs(notebook, kind):
    cells = json.loads(notebook.read_bytes())["cells"]
    return [out for cell in cells for out in cell.get("outputs", []) if kind in out.get("data", {})]


def test_the_build_has_no_warnings(site):
    assert site.warnings == []


def test_every_page_is_in_the_menu(site):
    sources = [*shipped_notebooks(), *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/teaching/*.md")]
    wanted = {path.relative_to(ROOT).with_suffix(".html").as_posix() for path in sources}
    assert wanted <= {link["href"] for link in site.pages["index.html"].select(".sidebar-tree a")}


def test_every_link_and_anchor_leads_somewhere(site):
    ids = {name: {tag["id"] for tag in page.select("[id]")} for name, page in site.pages.items()}
    dead, anchors = [], 0
    for name, page in site.pages.items():
        for address in {tag.get("href") or tag["src"] for tag in page.select("[href], [src]")}:
            url = urlsplit(address)
            if url.scheme in ("http", "https"):
                continue
            file = site.folder / name
            file = (file.parent / unquote(url.path)).resolve() if url.path else file
            target = file.relative_to(site.folder).as_posix()
            anchors += bool(url.fragment)
            if not file.is_file() or (url.fragment and unquote(url.fragment) not in ids[target]):
                dead.append((name, address))
    assert not dead
    assert anchors > 500


def test_no_page_or_style_sheet_loads_from_another_host(site):
    for page in site.pages.values():
        for tag in page.select("[src], [srcset], link[href], form[action]"):
            for address in filter(None, map(tag.get, ("src", "srcset", "href", "action"))):
                assert not urlsplit(address).netloc
    loaded = [
        sheet.parent / address
        for sheet in site.folder.rglob("*.css")
        for address in re.findall(r"""(?:url\(|@import )["']?([^"')]+)""", sheet.read_text("utf-8"))
        if not address.startswith(("data:", "#", "%23"))
    ]
    assert any(path.suffix == ".woff2" for path in loaded)
    assert [path for path in loaded if not path.is_file()] == []


def test_nothing_names_a_folder_of_this_machine(site):
    ours = [site.work.name, str(site.folder), str(ROOT / "rl_lessons"), sys.prefix + "/lib"]
    for file in filter(Path.is_file, site.folder.rglob("*")):
        content = file.read_bytes()
        assert not [text for text in ours if text.encode() in content], file


@each_notebook
def test_a_lesson_has_every_picture_with_its_words(site, notebook):
    saved = [
        (base64.b64decode(out["data"]["image/png"]), out["metadata"]["image/png"]["alt"])
        for out in outputs(notebook, "image/png")
    ]
    shown = [
        ((site.folder / "notebooks" / image["src"]).read_bytes(), image["alt"])
        for image in article(site, notebook).select(".cell_output img")
    ]
    assert shown == saved
    assert shown or notebook.stem in ("notation", "glossary")


@each_notebook
def test_a_lesson_has_its_folds_closed_its_tables_and_its_download(site, notebook):
    page = article(site, notebook)
    markdown, reports = (
        "\n".join("".join(out["data"][kind]) for out in outputs(notebook, kind))
        for kind in ("text/markdown", "text/html")
    )
    folds = page.select(".cell_output details")
    assert len(folds) == (markdown + reports).count("<details")
    for fold in folds:
        assert not fold.has_attr("open")
        assert fold.get_text(strip=True) != fold.summary.get_text(strip=True)
    assert len(page.select(".cell_output table")) == len(re.findall(r"(?m)^\| ?:?--", markdown))
    link = page.select_one("a[download]")
    assert (site.folder / "notebooks" / link["href"]).read_bytes() == notebook.read_bytes()


def test_the_reference_has_every_public_name(site):
    promised = (ROOT / "tests/fixtures/public_surface.txt").read_text().splitlines()
    names = {line.partition("(")[0] for line in promised if ".course.lesson" not in line}
    pages = [page for name, page in site.pages.items() if name.startswith("api/")]
    ids = {tag["id"].removeprefix("module-") for page in pages for tag in page.select("[id]")}
    assert names - ids == set()
    assert not any(" at 0x" in page.text for page in pages)


@pytest.mark.browser
def test_on_a_phone_every_page_fits_shows_its_maths_and_asks_no_other_host(
    lab, chromium, site, served
):
    faults, asked, formulas = [], [], 0
    with lab.new_page(chromium, 375, 700) as page:
        page.on("request", lambda request: asked.append(request.url))
        page.on("response", lambda response: response.status < 400 or faults.append(response.url))
        page.on("pageerror", lambda error: faults.append(str(error)))
        for name in site.pages:
            page.goto(served + name)
            seen = page.evaluate(LOOK)
            formulas += seen.pop("formulas")
            faults += [(name, kind, found) for kind, found in seen.items() if found]
    assert [fault for fault in faults if "favicon" not in fault] == []
    assert [url for url in asked if not url.startswith((served, "data:"))] == []
    assert any(url.endswith(".woff2") for url in asked)
    assert formulas > 500


LOOK = r"""async () => {
    const all = selector => [...document.querySelectorAll(selector)];
    all('details').forEach(fold => fold.open = true);
    document.body.offsetWidth;
    await document.fonts.ready;
    const prose = document.querySelector('article').cloneNode(true);
    prose.querySelectorAll('pre, code, .katex').forEach(tag => tag.remove());
    return {
        formulas: all('.katex').length,
        sideways: document.documentElement.scrollWidth - innerWidth,
        errors: all('.katex-error, .katex [mathcolor="#cc0000"]').map(e => e.textContent).join(),
        unrendered: all('.math:not(:has(.katex))').map(tag => tag.textContent).join(),
        raw: prose.textContent.match(/.{0,20}(\$|\\[(\[]|`).{0,20}/)?.[0],
        broken: all('img').filter(image => !image.naturalWidth).length,
    };
}"""


@pytest.mark.browser
@pytest.mark.parametrize("from_disk", [False, True])
def test_a_search_finds_a_name_and_a_lesson(lab, chromium, site, served, from_disk):
    start, errors = f"{site.folder.as_uri()}/" if from_disk else served, []
    with lab.new_page(chromium) as page:
        page.on("pageerror", lambda error: errors.append(str(error)))
        for words, wanted in (
            ("soft_update", "api/library.html#rl_lessons.soft_update"),
            ("lambda critic", "notebooks/05_gae_vs_lambda_returns.html"),
        ):
            page.goto(start + "index.html")
            page.get_by_placeholder("Search").fill(words)
            page.keyboard.press("Enter")
            page.get_by_text("Search finished").wait_for()
            page.locator(f"#search-results a[href^='{wanted}']").first.click(timeout=10_000)
            page.wait_for_url(f"{start}{wanted}*")
        # The words are now highlighted, and one of them is also a command in most formulas.
        page.locator("article .highlighted").first.wait_for(state="attached")
        seen = page.evaluate(LOOK)
    assert (errors, seen["unrendered"], seen["errors"]) == ([], "", "")
