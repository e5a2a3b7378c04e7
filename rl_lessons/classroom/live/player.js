// Plays recorded frames. It follows kit/explorer.js in one script, and takes its controls from there.

const NOT_LOADED = "This picture could not be loaded. Check your connection, and move it again.";
const FIRST_REACH = 14; // notches each way before any move, which keeps a page light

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
  const frame = (positions, fetchPriority) => {
    const number = positions.reduce((n, position, i) => n * specs[i].texts.length + position, 0);
    if (!frames.has(number)) {
      const image = element("img", { alt: "", decoding: "sync", fetchPriority });
      image.onerror = () => {
        frames.delete(number);
        if (image.isConnected) notice.textContent = NOT_LOADED;
      };
      image.src = `${folder}/${number}.webp`;
      frames.set(number, image);
    }
    return frames.get(number);
  };
  const positions = () => controls.map((control) => control.read());

  // Ask for what one move can reach, the nearest first, so that no move waits for the network.
  const fetchAround = (reach) => {
    const here = positions();
    for (let distance = 1; distance <= reach; distance++)
      specs.forEach(({ texts }, i) => {
        for (const position of [here[i] + distance, here[i] - distance])
          if (position in texts) frame(here.map((x, j) => (j == i ? position : x)), "low");
      });
  };
  const longest = Math.max(...specs.map(({ texts }) => texts.length));
  let resting = null;
  const move = () => {
    const here = positions();
    controls.forEach((control, i) => control.show(here[i]));
    notice.textContent = "";
    // Each frame is its own element, and empty until it loads, so an old one never lingers.
    picture.lastChild.replaceWith(frame(here, "high"));
    fetchAround(1);
    clearTimeout(resting);
    resting = setTimeout(fetchAround, 150, longest);
  };
  for (const { input, label, show, start } of controls) {
    Object.assign(input, { ariaLabel: label, oninput: move });
    show(start);
  }
  const watcher = new IntersectionObserver((entries) => {
    if (entries.at(-1).isIntersecting) fetchAround(Math.min(longest, FIRST_REACH));
  });
  watcher.observe(root);
}

const startPlayers = () => document.querySelectorAll("[data-player]").forEach(startPlayer);
if (document.readyState == "loading") addEventListener("DOMContentLoaded", startPlayers);
else startPlayers();
