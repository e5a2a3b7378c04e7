// Plays recorded frames. It follows kit/explorer.js in one script, and takes its controls from there.

const NOT_LOADED = "This picture could not be loaded. Check your connection, and move it again.";
const FIRST_REACH = 14; // notches each way before any move, which keeps a page light
// A browser may have only six connections. The frame that a move needs must find one free.
const AT_ONCE = 4;

function startPlayer(root) {
  const { folder, controls: specs } = JSON.parse(root.dataset.player);
  const controls = specs.map((spec) => ({ ...spec, ...KINDS[spec.kind](spec) }));
  const bar = element("fieldset", {}, ...controls.map((c) => element("label", {}, ...c.parts)));
  bar.prepend(...controls.filter((control) => control.play).map(playButton));
  // Slides turn on keys, clicks and swipes. Of those, only a clicker's keys go on to them.
  bar.onkeydown = (event) => event.key.startsWith("Page") || event.stopPropagation();
  for (const kind of ["click", "touchstart", "touchend"])
    bar.addEventListener(kind, (event) => event.stopPropagation(), { passive: true });
  const notice = element("p", { role: "status" });
  const picture = root.querySelector(".rl-picture");
  root.prepend(bar, notice);

  const frames = new Map();
  let [queue, loading] = [[], 0];
  const frame = (positions, fetchPriority) => {
    const number = positions.reduce((n, position, i) => n * specs[i].texts.length + position, 0);
    if (!frames.has(number)) {
      const image = element("img", { alt: "", decoding: "sync", fetchPriority });
      image.onload = () => {
        loading--;
        prefetch();
      };
      image.onerror = () => {
        frames.delete(number);
        if (image.isConnected) notice.textContent = NOT_LOADED;
        image.onload();
      };
      loading++;
      image.src = `${folder}/${number}.webp`;
      frames.set(number, image);
    }
    return frames.get(number);
  };
  const prefetch = () => {
    while (loading < AT_ONCE && queue.length) frame(queue.shift(), "low");
  };
  const positions = () => controls.map((control) => control.read());

  // Queue what one move can reach: first with the control that is in use, and the nearest first.
  const prefetchAround = (reach, inUse) => {
    const here = positions();
    const moves = controls.flatMap((control, i) =>
      control.texts.map((_, position) => ({
        to: here.map((x, j) => (j == i ? position : x)),
        distance: Math.abs(position - here[i]),
        isOther: control != inUse,
      })),
    );
    moves.sort((a, b) => a.isOther - b.isOther || a.distance - b.distance);
    queue = moves.filter((move) => move.distance <= reach).map((move) => move.to);
    prefetch();
  };
  for (const control of controls) {
    control.show(control.start);
    control.input.ariaLabel = control.label;
    control.input.oninput = () => {
      control.show(control.read());
      notice.textContent = "";
      // Each frame is its own element, and empty until it loads, so an old one never lingers.
      picture.lastChild.replaceWith(frame(positions(), "high"));
      prefetchAround(Infinity, control);
    };
  }
  const watcher = new IntersectionObserver((entries) => {
    if (entries.at(-1).isIntersecting) prefetchAround(FIRST_REACH);
  });
  watcher.observe(root);
}

const startPlayers = () => document.querySelectorAll("[data-player]").forEach(startPlayer);
if (document.readyState == "loading") addEventListener("DOMContentLoaded", startPlayers);
else startPlayers();
