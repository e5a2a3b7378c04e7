// A lecturer's formulas were written for Jupyter's MathJax, which allows more than KaTeX does.
addEventListener("DOMContentLoaded", () => {
  const macros = {
    "\\mbox": "\\text",
    "\\label": "\\@firstoftwo{}{#1}",
    "\\DeclareMathOperator": "\\@ifstar\\@withlimits\\@withoutlimits",
    "\\@withlimits": "\\gdef#1{\\operatorname*{#2}}",
    "\\@withoutlimits": "\\gdef#1{\\operatorname{#2}}",
  };
  const NEW_COMMAND = /\\(?:re)?newcommand\s*\{?(\\[a-zA-Z]+)\}?/g; // the name may be taken, or not
  const defines = (element) => /newcommand|\\def\b|DeclareMathOperator/.test(element.textContent);
  const formulas = [...document.querySelectorAll(".math")].sort((a, b) => defines(b) - defines(a));
  for (const element of formulas) {
    const tex = element.textContent
      .replace(NEW_COMMAND, "\\providecommand{$1}{}\\renewcommand{$1}")
      .replace(/\\begin\{eqnarray\*?\}/g, "\\begin{darray}{rcl}")
      .replace(/\\end\{eqnarray\*?\}/g, "\\end{darray}");
    const displayMode = element.tagName == "DIV";
    katex.render(tex, element, { displayMode, macros, globalGroup: true, throwOnError: false, strict: false });
  }
});
