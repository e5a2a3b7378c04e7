// What is wrong with each slide of the open page, as the back row would see it at 1280 x 720.
() => {
  const SMALLEST_TEXT = 20, SMALLEST_PROSE = 28, CODE_LINES = 12, MOST_WORDS = 70, LEAST_FILLED = 0.33;
  const SCALE = SMALLEST_TEXT / 16; // a figure's smallest text is 16 px

  function* texts(root) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const { parentElement: parent, data } = walker.currentNode;
      const isShown = parent.checkVisibility() && !parent.closest(".katex-mathml");
      if (isShown && /[^\s\u200b]/.test(data)) yield [parent, data];
    }
  }

  function* faults(slide) {
    const [title, body] = slide.children;
    const all = (selector) => [...body.querySelectorAll(selector)].filter((x) => x.checkVisibility());
    if (parseFloat(body.style.fontSize) < SMALLEST_PROSE) {
      body.style.fontSize = `${SMALLEST_PROSE}px`;
      const [down, across] = [body.scrollHeight - body.clientHeight, body.scrollWidth - body.clientWidth];
      yield across > 1 ? `too wide by ${across} px` : `too full by ${down} px`;
    }
    for (const column of all(".column")) {
      if (column.scrollWidth > column.clientWidth + 2) yield "a column is too wide";
    }
    let words = 0;
    for (const [parent, text] of texts(slide)) {
      const size = parseFloat(getComputedStyle(parent).fontSize);
      if (size < SMALLEST_TEXT - 0.01) yield `${size} px text: ${text.slice(0, 30)}`;
      if (parent.closest("h2, footer, pre, code, table, .math, .ballot, .answer, figure")) continue;
      words += text.match(/\p{L}+\S*/gu)?.length ?? 0;
      if (/\$|\*\*|^\s*@\w/.test(text)) yield `marks shown as text: ${text.slice(0, 30)}`;
    }
    if (words > MOST_WORDS) yield `${words} words, and at most ${MOST_WORDS} can be read`;
    for (const image of all("img")) {
      const scale = Math.min(image.width / image.naturalWidth, image.height / image.naturalHeight);
      const lacking = Math.ceil(SCALE * image.naturalHeight - image.height);
      if (!(scale >= SCALE)) yield `a picture's text is ${(16 * scale).toFixed(1)} px: it needs the whole width, and ${lacking} px more height`;
    }
    for (const listing of all("pre")) {
      const lines = listing.textContent.trimEnd().split("\n").length;
      const rows = Math.round((listing.clientHeight - 24) / parseFloat(getComputedStyle(listing).lineHeight));
      if (rows > lines && listing.matches(".python")) yield "a line of code wraps";
    }
    for (const kind of ["python", "text"]) {
      const lines = all(`pre.${kind}`).flatMap((x) => x.textContent.trimEnd().split("\n")).length;
      if (lines > CODE_LINES) yield `${lines} lines of ${kind}, and at most ${CODE_LINES} can be read`;
    }
    for (const error of slide.querySelectorAll(".katex-error, .katex [style*='cc0000']")) {
      yield `maths that does not render: ${error.title || error.textContent}`;
    }
    if (slide.matches(".cover")) return;
    if (title.clientHeight > 50) yield "the title takes more than one line";
    const [first, last] = [body.firstElementChild, body.lastElementChild];
    const filled = first ? (last.offsetTop + last.offsetHeight - first.offsetTop) / body.clientHeight : 0;
    if (filled < LEAST_FILLED) yield `nearly empty: ${Math.round(100 * filled)}% of its height is used`;
  }

  return [...document.querySelectorAll("section")].flatMap((slide, i) =>
    [...new Set(faults(slide))].map((fault) => `slide ${i + 1} (${slide.firstChild.textContent.slice(0, 30)}): ${fault}`));
}
