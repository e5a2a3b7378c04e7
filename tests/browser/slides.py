"""Walking through slides in Chromium, and saying what does not fit on a 1280 x 720 screen."""

import json

from tests.browser import jupyterlab

SCREEN = (1280, 720)
SMALLEST_TEXT = 18  # pixels, outside formulas and the footer
_MARGIN = (45, 300)  # a click here gives the keys to the slide

_FAULTS = """(roots, smallest) => {
    const faults = new Set();
    const frame = {left: 0, right: innerWidth};
    for (let above = roots[0].parentElement; above; above = above.parentElement) {
        const style = getComputedStyle(above), box = above.getBoundingClientRect();
        const clips = style.overflow != 'visible' || /paint|strict/.test(style.contain);
        if (!clips || !box.height) continue;
        frame.left = Math.max(frame.left, box.left);
        frame.right = Math.min(frame.right, box.right);
    }
    const arrows = document.querySelector('.jp-Deck-Remote')?.getBoundingClientRect();
    const elements = roots.flatMap(root => [root, ...root.querySelectorAll('*')]);
    // Folded text can be open all at once. Folded code hides the other folds, so it opens alone.
    const folds = elements.filter(element => element.matches('details'));
    const [code, text] = [true, false].map(is => folds.filter(f => f.matches(':has(pre)') == is));
    for (const opened of [text, ...code.map(fold => [...text, fold])]) {
        for (const fold of folds) fold.open = opened.includes(fold);
        elements.forEach(inspect);
    }
    return [...faults];

    function inspect(element) {
        if (element.matches('.katex-error, mjx-merror, [style*="color: rgb(204, 0, 0)"]'))
            faults.add(`bad maths: ${element.textContent}`);
        const unseen = '.katex-mathml, mjx-assistive-mml, svg, .cm-layer, .cm-announced';
        if (element.closest(unseen) || !element.checkVisibility({visibilityProperty: true})) return;
        const box = element.getBoundingClientRect(), style = getComputedStyle(element);
        if (box.width < 2 || box.height < 2) return;
        const inFormula = element.closest('.katex, mjx-container');
        if (arrows && box.right > arrows.left + 1 && box.bottom > arrows.top)
            faults.add('under the arrows');
        if (box.bottom > innerHeight + 1 || box.top < -1) faults.add('off the top or bottom');
        if (box.right > frame.right + 1 || box.left < frame.left - 1) faults.add('cut at the side');
        const wide = element.scrollWidth - element.clientWidth;
        const tall = element.scrollHeight - element.clientHeight;
        const clips = style.overflow != 'visible' && element.clientWidth;
        if (!inFormula && clips && Math.max(wide, tall) > 4)
            faults.add(`${element.className || element.tagName} hides ${wide} x ${tall} pixels`);
        const hasText = [...element.childNodes].some(n => n.nodeType == 3 && n.data.trim());
        const small = hasText && parseFloat(style.fontSize) < smallest;
        if (small && !inFormula && !element.closest('.rl-explorer'))
            faults.add(`text of ${style.fontSize}: ${element.outerHTML.slice(0, 80)}`);
        if (element.matches('img') && !element.naturalWidth) faults.add('a broken picture');
    }
}"""
_ON_SCREEN = "[...document.querySelectorAll('.jp-Cell.jp-deck-mod-visible')]"


def html_faults(page, path, look=lambda number: None):
    """Each fault with its slide's number. `look` is called on every slide, as it first appears."""
    faults = []

    def note(request):
        if not request.url.startswith(("data:", path.as_uri())):
            faults.append((0, f"asked for {request.url}"))

    page.on("request", note)
    page.goto(path.as_uri())
    page.evaluate("Promise.all([...document.fonts].map(font => font.load()))")
    assert page.locator(".math:not(:has(.katex, .katex-error))").count() == 0
    for number in range(1, page.locator("section").count() + 1):
        assert page.evaluate("location.hash") == f"#{number}"
        look(number)
        roots = "[...document.querySelectorAll('.current > :not(footer)')]"
        found = page.evaluate(f"({_FAULTS})({roots}, {SMALLEST_TEXT})")
        faults += [(number, fault) for fault in found]
        page.keyboard.press("ArrowRight")
    page.remove_listener("request", note)
    return faults


def present(page):
    page.add_style_tag(content=".Toastify { display: none }")  # Jupyter's offer of news
    page.evaluate("() => { jupyterapp.shell.currentWidget.content.activeCellIndex = 0 }")
    page.locator("[data-command='deck:toggle']:visible").click()
    page.wait_for_selector(".jp-Deck .jp-deck-mod-visible h1")
    page.wait_for_timeout(1500)  # the deck folds JupyterLab's side bars away again after a second
    page.mouse.click(*_MARGIN)
    page.mouse.wheel(0, 400)  # a slide that fits must have nowhere to scroll to
    page.wait_for_timeout(300)


def stops(path):
    """The index of the cell that opens each slide."""
    cells = json.loads(path.read_bytes())["cells"]
    return [index for index, cell in enumerate(cells) if "slideshow" in cell["metadata"]]


def deck_faults(page, path, look=lambda number: None):
    """As `html_faults`, for a deck that is being presented, from its first slide."""
    faults = []
    for number, index in enumerate(stops(path), 1):
        page.wait_for_function(
            f"""jupyterapp.shell.currentWidget.content.activeCellIndex == {index}
            && {_ON_SCREEN}.length && {_ON_SCREEN}.every(cell => cell.querySelector('.jp-InputArea')
                && ![...cell.querySelectorAll('.jp-RenderedMarkdown p')]
                    .some(p => /[$].+[$]/.test(p.textContent)))""",
            timeout=30_000,
        )
        look(number)
        found = page.evaluate(f"({_FAULTS})({_ON_SCREEN}, {SMALLEST_TEXT})")
        faults += [(number, fault) for fault in found]
        page.keyboard.press("ArrowRight")
    return faults


def live_faults(page, info, path, look=lambda number: None):
    """Runs the deck, presents it, and moves a slider wherever there is one. Counts those too."""
    moved = []

    def move_a_slider(number):
        for widget in page.locator(f".jp-deck-mod-visible {jupyterlab.WIDGET}").all():
            jupyterlab.move_a_slider(widget)
            assert widget.locator("img").bounding_box()["height"] > 300
            page.mouse.click(*_MARGIN)
            moved.append(number)
        look(number)

    page.goto("about:blank")  # which ends any presentation
    jupyterlab.open_notebook(page, info, path)
    assert jupyterlab.run_all(page) == []
    present(page)
    return deck_faults(page, path, move_a_slider), len(moved)
