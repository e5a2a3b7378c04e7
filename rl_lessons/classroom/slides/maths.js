addEventListener("DOMContentLoaded", () => {
  for (const element of document.querySelectorAll(".math")) {
    const displayMode = element.classList.contains("block");
    katex.render(element.textContent, element, { displayMode, throwOnError: false, strict: false });
  }
});
