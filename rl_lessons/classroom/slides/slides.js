const slides = [...document.querySelectorAll("section")];
const SMALLEST_TEXT = 20;
const SWIPE = 50;
const IS_LIVE = location.protocol == "about:"; // in a live deck, this page has no address of its own
let [current, step, speaker] = [0, 0, null];

const stepped = (slide) => [...slide.querySelectorAll("[data-step]")];
const lastStep = (slide) => Math.max(0, ...stepped(slide).map((part) => part.dataset.step));

function show(index, at = 0) {
  index = Math.max(0, Math.min(slides.length - 1, index));
  if (index != current) document.activeElement.blur(); // or a hidden slider would keep the arrows
  [current, step] = [index, Math.min(at, lastStep(slides[index]))];
  slides.forEach((slide, i) => slide.classList.toggle("current", i == current));
  for (const part of stepped(slides[current])) part.classList.toggle("later", part.dataset.step > step);
  if (!IS_LIVE) history.replaceState(null, "", `#${current + 1}`);
  showNotes();
}

function next() {
  if (step < lastStep(slides[current])) show(current, step + 1);
  else if (current < slides.length - 1) show(current + 1);
}

function previous() {
  if (step > 0) show(current, step - 1);
  else if (current > 0) show(current - 1, Infinity);
}

function openNotes() {
  if (!speaker || speaker.closed) speaker = open("", "", "width=1200,height=700");
  if (!speaker) return;
  const styles = [...document.querySelectorAll("style")].map((style) => style.cloneNode(true));
  speaker.document.open();
  speaker.document.write("<!doctype html><title>Speaker notes</title><body class=speaker>");
  speaker.document.close();
  speaker.document.head.append(...styles);
  speaker.onkeydown = onKey;
  showNotes();
}

function showNotes() {
  if (!speaker || speaker.closed) return;
  const [side, coming, notes] = ["div", "p", "main"].map((tag) => document.createElement(tag));
  const copy = slides[current].cloneNode(true);
  copy.querySelectorAll(".moving").forEach((widget) => widget.replaceChildren());
  const following = slides[current + 1]?.firstChild.cloneNode(true).childNodes;
  coming.append(...(following ? ["Next: ", ...following] : ["This is the last slide."]));
  side.append(copy, coming);
  notes.append(...copy.querySelector("aside").childNodes);
  speaker.document.body.replaceChildren(side, notes);
}

function toggleFullScreen() {
  document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen();
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  // A clicker's keys always turn the page. The others belong to a control that is in use.
  const clicker = { PageDown: next, PageUp: previous };
  if (IS_LIVE) clicker.F5 = toggleFullScreen; // its start button, which would reload JupyterLab
  const others = {
    ArrowRight: next, ArrowDown: next, ArrowLeft: previous, ArrowUp: previous,
    " ": event.shiftKey ? previous : next,
    Home: () => show(0), End: () => show(slides.length - 1, Infinity),
    n: openNotes, N: openNotes, f: toggleFullScreen, F: toggleFullScreen,
  };
  const isTaken = event.target.matches("select, button, [type=checkbox]")
    || (event.target.matches("input") && event.key.length > 1);
  const action = clicker[event.key] ?? (isTaken ? null : others[event.key]);
  if (!action) return;
  event.preventDefault();
  event.stopPropagation();
  action();
}

// A full slide gets smaller type. What the smallest type cannot fit scrolls, and on paper is scaled.
function shrinkToFit({ children: [, body] }) {
  let size = parseFloat(getComputedStyle(body).fontSize);
  const isTooFull = () => body.scrollHeight > body.clientHeight + 1 || body.scrollWidth > body.clientWidth + 1;
  while (isTooFull() && size > SMALLEST_TEXT) body.style.fontSize = `${(size -= 2)}px`;
  const fit = Math.min(body.clientHeight / body.scrollHeight, body.clientWidth / body.scrollWidth);
  if (isTooFull()) body.style.setProperty("--fit", 0.9 * fit); // the margins are not scaled
}

const follow = () => show(Number(location.hash.slice(1)) - 1 || 0);
const scale = () => document.body.style.setProperty("--scale", Math.min(innerWidth / 1280, innerHeight / 720));

const CONTROLS = "a[href], details, fieldset, input, select, button, label";
let [touched, pressed] = [null, null];
addEventListener("pointerdown", (event) => (pressed = event.target));
addEventListener("click", (event) => {
  // A drag that leaves a slider ends in a click on what is around it.
  if ([event.target, pressed].some((x) => x?.closest(CONTROLS)) || String(getSelection())) return;
  event.clientX < innerWidth / 4 ? previous() : next();
});
addEventListener("touchstart", (event) => {
  touched = event.touches.length > 1 || event.target.closest(CONTROLS) ? null : event.touches[0].clientX;
});
addEventListener("touchend", (event) => {
  const moved = event.changedTouches[0].clientX - touched;
  if (touched !== null && Math.abs(moved) > SWIPE) moved < 0 ? next() : previous();
});
addEventListener("keydown", onKey, { capture: true });
addEventListener("hashchange", follow);
addEventListener("resize", scale);
addEventListener("pagehide", () => speaker?.close());
addEventListener("load", async () => {
  document.body.offsetHeight; // a layout, which asks for the fonts
  await document.fonts.ready;
  slides.forEach(shrinkToFit);
  document.body.dataset.ready = "";
});
window.talk = { show, place: () => [current, step] };
scale();
follow();
