// The slides run in a frame of their own, which JupyterLab's keys, styles and settings never reach.

const COVER = "position: fixed; inset: 0; width: 100vw; height: 100vh; border: 0; z-index: 100000; background: white";

function withoutRecordings(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  page.querySelectorAll("script.player, style.player, .moving > *").forEach((node) => node.remove());
  page.querySelectorAll("a[href]").forEach((link) => link.removeAttribute("href"));
  return `<!doctype html>${page.documentElement.outerHTML}`;
}

function render({ model, el }) {
  let frame = null;
  const placeKey = () => `rl-lessons slide of ${frame.contentDocument.title}`; // it outlasts the kernel
  const mounted = new Map(); // from a figure to its widget's id and view

  function mount() {
    for (const figure of frame?.contentDocument.querySelectorAll("section [data-slot]") ?? []) {
      const id = model.get("views")[figure.dataset.slot];
      if (!id || mounted.get(figure)?.id == id) continue;
      mounted.get(figure)?.view.then((view) => view.remove());
      const manager = model.widget_manager;
      const view = manager.get_model(id).then((widget) => manager.create_view(widget));
      view.then(({ el }) => figure.querySelector(".moving").replaceChildren(el));
      mounted.set(figure, { id, view });
    }
  }

  function close() {
    sessionStorage.setItem(placeKey(), JSON.stringify(frame.contentWindow.talk.place()));
    for (const { view } of mounted.values()) view.then((view) => view.remove());
    mounted.clear();
    frame.remove();
    frame = null;
    button.focus();
  }

  function open() {
    frame = Object.assign(document.createElement("iframe"), { title: "Slides", allow: "fullscreen" });
    frame.style.cssText = COVER;
    frame.srcdoc = withoutRecordings(model.get("page"));
    frame.onload = () => {
      const inside = frame.contentWindow;
      inside.talk.show(...(JSON.parse(sessionStorage.getItem(placeKey())) ?? [0, 0]));
      inside.addEventListener("keydown", (event) => event.key == "Escape" && close());
      // JupyterLab takes the focus when a cell ends, and the clicker must go on working.
      inside.addEventListener("blur", () => setTimeout(() => document.hasFocus() && frame?.contentWindow.focus()));
      inside.focus();
      mount();
    };
    document.body.append(frame);
  }

  const button = Object.assign(document.createElement("button"), { textContent: "Present", onclick: open });
  button.style.cssText = "padding: 8px 32px; font-size: 20px; cursor: pointer";
  el.append(button, " Escape returns here.");
  model.on("change:views", mount);
}

export default { render };
