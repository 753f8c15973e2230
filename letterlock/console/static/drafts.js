// Drafts. They stay in this tab, by their form's address, through a reload or a visit to another page.

import { all } from "./dom.js";

function isDraft(field) {
  if (field.tagName === "SELECT") return field.selectedIndex !== Math.max(0, [...field].findIndex((o) => o.defaultSelected));
  return field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

export const hasDraft = (node) => all("textarea, select, input", node).some(isDraft);

export const boxes = (root) => all("textarea[name=text]", root);
const keyOf = (box) => box.form.getAttribute("action");
export const keep = (box) => (isDraft(box) ? sessionStorage.setItem(keyOf(box), box.value) : forget(box));
export const forget = (box) => sessionStorage.removeItem(keyOf(box));

export function restoreDrafts() {
  for (const box of boxes(document)) {
    box.value = sessionStorage.getItem(keyOf(box)) ?? box.value;
    if (isDraft(box)) box.closest("details")?.setAttribute("open", "");
  }
}

document.addEventListener("input", ({ target }) => boxes(document).includes(target) && keep(target));
