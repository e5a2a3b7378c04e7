// The browser's half of an Explorer: plain form controls, and the picture that the kernel draws.

const PLAY_INTERVAL_MS = 200;
const REPLY_TIMEOUT_MS = 3000;
const STOPPED = "The kernel that drew this has stopped. Run the cells above, then this one, to move it.";
const WAITING = "Waiting for the kernel. If no cell is running, run the cells above, then this one.";

const same = (a, b) => String(a) == String(b);

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Each kind gives its input, and how to read and show the position among its options.
const KINDS = {
  slider({ label, texts }) {
    const input = element("input", { type: "range", min: 0, max: texts.length - 1, step: 1 });
    const readout = element("span", { className: "rl-readout", ariaHidden: "true" });
    readout.style.minWidth = `${Math.max(...texts.map((text) => text.length))}ch`;
    const show = (position) => {
      input.value = position;
      input.ariaValueText = readout.textContent = texts[position];
    };
    return { input, parts: [label, input, readout], read: () => input.valueAsNumber, show };
  },
  choice({ label, texts }) {
    const input = element("select", {}, ...texts.map((text) => new Option(text)));
    const show = (position) => (input.selectedIndex = position);
    return { input, parts: [label, input], read: () => input.selectedIndex, show };
  },
  switch({ label }) {
    const input = element("input", { type: "checkbox" });
    const show = (position) => (input.checked = position == 1);
    return { input, parts: [input, label], read: () => Number(input.checked), show };
  },
};

function playButton({ input }) {
  const button = element("button", { type: "button" });
  let timer = null;
  const setPlaying = (playing) => {
    clearInterval(timer);
    timer = playing ? setInterval(advance, PLAY_INTERVAL_MS) : null;
    button.textContent = playing ? "Pause" : "Play";
  };
  const move = (position) => {
    input.value = position;
    input.dispatchEvent(new Event("input"));
  };
  const advance = () => {
    const over = input.value == input.max || !input.isConnected || input.matches(":disabled");
    over ? setPlaying(false) : move(input.valueAsNumber + 1);
  };
  button.onclick = () => {
    if (!timer && input.value == input.max) move(0);
    setPlaying(!timer);
  };
  setPlaying(false);
  return button;
}

function render({ model, el }) {
  const controls = model.get("controls").map((spec) => ({ ...spec, ...KINDS[spec.kind](spec) }));
  const bar = element("fieldset", {}, ...controls.map((c) => element("label", {}, ...c.parts)));
  bar.prepend(...controls.filter((control) => control.play).map(playButton));
  // Plain keys belong to the control. JupyterLab would take "r" to mean "make this cell raw".
  bar.onkeydown = (event) => {
    const runsCell = event.key == "Enter" && event.shiftKey;
    const isShortcut = event.ctrlKey || event.metaKey || runsCell || event.key == "Escape";
    if (!isShortcut) event.stopPropagation();
  };
  const notice = element("p", { role: "status" });
  const picture = element("img", { alt: model.get("alt") });
  el.append(element("div", { className: "rl-explorer" }, bar, notice, picture));

  let replyTimer = null;
  const setNotice = (text) => {
    clearTimeout(replyTimer);
    replyTimer = null;
    notice.textContent = text;
  };
  // One setting at a time goes to the kernel, and then only the latest. Colab would send them all.
  let awaited = null;
  let isUnsent = false;
  let isOverdue = false;
  const send = () => {
    const positions = controls.map((control) => control.read());
    isUnsent = false;
    if (same(positions, model.get("positions"))) return;
    [awaited, isOverdue] = [positions, false];
    replyTimer = setTimeout(() => {
      setNotice(WAITING);
      isOverdue = true; // the reply may be lost, so the next move tries again
    }, REPLY_TIMEOUT_MS);
    model.set("positions", positions);
    model.save_changes();
  };
  const onDrawn = ({ drawn }) => {
    if (!awaited || !same(drawn, awaited)) return;
    awaited = null;
    setNotice("");
    if (isUnsent) send();
  };
  for (const { input, label, read, show } of controls) {
    input.ariaLabel = label;
    input.oninput = () => {
      show(read());
      isUnsent = true;
      if (!awaited || isOverdue) send();
    };
  }
  const showPositions = () => {
    if (!isUnsent) controls.forEach((control, i) => control.show(model.get("positions")[i]));
  };
  const showPicture = () => {
    URL.revokeObjectURL(picture.src);
    picture.src = URL.createObjectURL(new Blob([model.get("picture")], { type: "image/png" }));
  };
  const disable = () => {
    bar.disabled = true;
    setNotice(STOPPED);
  };
  model.on("change:positions", showPositions);
  model.on("change:picture", showPicture);
  model.on("msg:custom", onDrawn);
  model.on("comm_live_update", disable); // the widget manager's event for a restart
  showPositions();
  showPicture();
  if (el.classList.contains("jupyter-widgets-disconnected")) disable();
}

export default { render };
