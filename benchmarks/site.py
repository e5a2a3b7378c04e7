"""Measure a live site: python -m benchmarks.site DIR [LABEL ...] [--no-rebuild] [--latency MS]

DIR is from `rl-lessons class site --live`. This builds it again with its cache, and then opens each
lesson and its slides on an emulated phone. A page's bytes are counted, uncompressed, once all of it
has been in view. Every control is then moved by key and by touch. A move's time runs from the input
until the browser has painted the decoded picture. Needs Chromium, and a quiet machine.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rl_lessons.course.table import LESSONS, find_lesson
from tests.browser import jupyterlab as lab
from tests.browser.serving import serving

_WATCH = """
performance.setResourceTimingBufferSize(100000);
for (const kind of ['keydown', 'pointerdown'])
    addEventListener(kind, event => window.began = event.timeStamp, true);
addEventListener('input', event => {
    const [start, picture] = [began, event.target.closest('[data-player]').lastChild];
    window.took = picture.lastChild.decode()
        .then(() => new Promise(done => requestAnimationFrame(() => setTimeout(done))))
        .then(() => performance.now() - start);
});
"""
_BYTES = """() => ['navigation', 'resource'].flatMap(kind => performance.getEntriesByType(kind))
    .reduce((sum, entry) => sum + entry.decodedBodySize, 0)"""
_BRING_INTO_VIEW = """widget => {
    const slide = [...document.querySelectorAll('section')].indexOf(widget.closest('section'));
    window.talk ? talk.show(slide, Infinity) : widget.scrollIntoView({behavior: 'instant'});
}"""
_PAUSE_MS = 400  # in which a reader looks at the picture


def _rest(page: Any) -> int:
    """Wait until nothing more arrives, and return the bytes so far."""
    before, now = -1, page.evaluate(_BYTES)
    while now != before:
        page.wait_for_timeout(_PAUSE_MS)
        before, now = now, page.evaluate(_BYTES)
    return now


def _moves(page: Any, control: Any) -> Iterator[tuple[str, float]]:
    kind, low = control.evaluate("x => [x.type, (x.selectedIndex ?? x.valueAsNumber) == 0]")
    key = {"checkbox": "Space", "range": "ArrowRight" if low else "ArrowLeft"}
    control.press(key.get(kind, "ArrowDown" if low else "ArrowUp"))
    yield "key", _took(page)
    if kind == "checkbox":
        control.tap()
    elif kind == "range":  # at the far end
        box, is_high = control.bounding_box(), control.evaluate("x => x.value > x.max / 2")
        control.tap(position={"x": 3 if is_high else box["width"] - 3, "y": box["height"] / 2})
    else:
        return  # a touch opens the system's own menu
    yield "touch", _took(page)


def _took(page: Any) -> float:
    if (
        took := page.evaluate("() => { const t = window.took; window.took = null; return t }")
    ) is None:
        raise RuntimeError(f"A control did not move on {page.url}")
    page.wait_for_timeout(_PAUSE_MS)
    return took


def _measure(chromium: Any, address: str, latency: int) -> tuple[int, int, dict[str, list[float]]]:
    """Its widgets, its bytes before any move, and the times of its moves."""
    screen = (844, 390) if "/slides/" in address else (390, 844)
    viewport = dict(zip(("width", "height"), screen, strict=True))
    with chromium.new_context(viewport=viewport, has_touch=True) as phone:
        page = phone.new_page()
        page.set_default_timeout(lab.PATIENCE)
        page.add_init_script(_WATCH)
        network = phone.new_cdp_session(page)
        network.send("Network.enable")
        speed = {"downloadThroughput": 10e6 / 8, "uploadThroughput": -1}
        network.send(
            "Network.emulateNetworkConditions", {"offline": False, "latency": latency, **speed}
        )
        page.goto(address)
        widgets = page.locator("[data-player]").all()
        for widget in widgets:
            widget.evaluate(_BRING_INTO_VIEW)
            _rest(page)
        loaded, times = _rest(page), {"key": [], "touch": []}
        for widget in widgets:
            widget.evaluate(_BRING_INTO_VIEW)
            for control in widget.locator("input, select").all():
                for way, took in _moves(page, control):
                    times[way].append(took)
    return len(widgets), loaded, times


def _cells(times: dict[str, list[float]]) -> str:
    return " | ".join(
        f"{statistics.median(x):.0f} ms, {max(x):.0f} ms" if x else "" for x in times.values()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path)
    parser.add_argument("lessons", nargs="*", type=find_lesson, metavar="LABEL")
    parser.add_argument("--no-rebuild", action="store_true")
    parser.add_argument("--latency", type=int, default=50, help="of a 10 Mbit/s network, in ms")
    options = parser.parse_args()
    site = options.dir.resolve()
    if not options.no_rebuild:
        start = time.perf_counter()
        command = [sys.executable, "-m", "rl_lessons", "class", "site", "--live", "--out", site]
        subprocess.run(command, check=True)
        print(f"The rebuild took {time.perf_counter() - start:.0f} s.")
    sizes = {path: path.stat().st_size for path in site.rglob("*") if path.is_file()}
    frames = [size for path, size in sizes.items() if path.is_relative_to(site / "frames")]
    print(
        f"The site is {sum(sizes.values()) / 1e6:.1f} MB, "
        f"of which {len(frames):,} frames are {sum(frames) / 1e6:.1f} MB.\n"
    )

    print("| page | widgets | before a move | key: median, slowest | touch: median, slowest |")
    print("|:--|--:|--:|--:|--:|")
    count, heaviest, every = 0, 0, {"key": [], "touch": []}
    with serving(site) as address, lab.browser() as chromium:
        for lesson in options.lessons or LESSONS.values():
            for name in (f"{x}/{Path(lesson.file).stem}.html" for x in ("notebooks", "slides")):
                widgets, loaded, times = _measure(chromium, address + name, options.latency)
                print(
                    f"| {name} | {widgets} | {loaded / 1e6:.2f} MB | {_cells(times)} |", flush=True
                )
                count, heaviest = count + widgets, max(heaviest, loaded)
                every = {way: every[way] + times[way] for way in every}
    print(f"| all | {count} | at most {heaviest / 1e6:.2f} MB | {_cells(every)} |")


if __name__ == "__main__":
    main()
