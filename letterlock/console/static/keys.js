// Keyboard shortcuts.

import { all, one } from "./dom.js";

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, textarea, select");
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("textarea")) {
    event.target.form.requestSubmit();
  }
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && one("#quick-search")) {
    event.preventDefault();
    one("#quick-search").focus();
  } else if (event.key === "j" || event.key === "k") {
    const items = all("[data-item]");
    items[items.indexOf(event.target.closest("[data-item]")) + (event.key === "j" ? 1 : -1)]?.focus();
  }
});
