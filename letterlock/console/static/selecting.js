// "Select all" stands for a whole group, of which the page shows only the first items.

import { all } from "./dom.js";

document.addEventListener("change", ({ target }) => {
  if (!target.form?.matches(".bulk")) return;
  if (target.name === "all") for (const box of all(`[form=${target.form.id}]`)) box.checked = target.checked;
  else if (!target.checked) target.form.elements.all.checked = false;
});
