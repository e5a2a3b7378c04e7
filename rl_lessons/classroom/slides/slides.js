const slides = [...document.querySelectorAll("section")];
let current = 0;

function show(index) {
  current = Math.max(0, Math.min(slides.length - 1, index));
  slides.forEach((slide, i) => slide.classList.toggle("current", i === current));
  history.replaceState(null, "", `#${current + 1}`);
}

// The address holds a slide's number, or a heading's name if a link led here.
function follow() {
  const name = decodeURIComponent(location.hash.slice(1));
  show(/^\d*$/.test(name) ? name - 1 : slides.findIndex((slide) => slide.id === name));
}

function fit() {
  document.body.style.setProperty("--scale", Math.min(innerWidth / 1280, innerHeight / 720));
}

addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const [next, previous] = [current + 1, current - 1];
  const target = {
    ArrowRight: next, ArrowDown: next, PageDown: next,
    ArrowLeft: previous, ArrowUp: previous, PageUp: previous,
    " ": event.shiftKey ? previous : next,
    Home: 0, End: slides.length - 1,
  }[event.key];
  if (target === undefined) return;
  event.preventDefault();
  show(target);
});

addEventListener("click", (event) => {
  if (event.target.closest("a, details") || String(getSelection())) return;
  show(current + (event.clientX < innerWidth / 4 ? -1 : 1));
});

addEventListener("hashchange", follow);
addEventListener("resize", fit);
fit();
follow();
