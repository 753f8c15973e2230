// Drafts. They stay in this tab, by their form's address, through a reload or a visit to another page.
//
// A form is kept if it has a box named `text`, or a hidden `version` or `digest`. A draft keeps the version that it
// was begun with, so the hub can refuse to save it over a colleague's change.

import { all, button, one, paragraph } from "./dom.js";

const VERSIONS = "input[type=hidden]:is([name=version], [name=digest])";
const isTicked = (field) => field.type === "checkbox" || field.type === "radio";

function isDraft(field) {
  if (field.form?.matches("[data-unsaved]")) return true; // The hub wrote refused words back into it.
  if (field.tagName === "SELECT") return field.selectedIndex !== Math.max(0, [...field].findIndex((o) => o.defaultSelected));
  return isTicked(field) ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

// Apart from what the form `sent` has just saved.
export const hasDraft = (node, sent) => all("textarea, select, input", node).some((each) => each.form !== sent && isDraft(each));

const isKept = (form) => one(`textarea[name=text], ${VERSIONS}`, form);
const fields = (form) => all("textarea, select, input:not([type=hidden], [type=password], [type=file], [data-unkept])", form);
const nameOf = (field) => (isTicked(field) ? `${field.name}=${field.value}` : field.name);
const valueOf = (field) => (isTicked(field) ? field.checked : field.value);
const keyOf = (form) => `draft:${form.getAttribute("action")}`;

export const forget = (form) => sessionStorage.removeItem(keyOf(form));

export function keep(form) {
  if (!isKept(form)) return;
  const changed = fields(form).filter(isDraft);
  const pairs = [...changed, ...all(VERSIONS, form)].map((field) => [nameOf(field), valueOf(field)]);
  form.classList.toggle("unsaved", changed.length > 0);
  changed.length ? sessionStorage.setItem(keyOf(form), JSON.stringify(Object.fromEntries(pairs))) : forget(form);
}

export function restoreDrafts(root = document) {
  for (const form of all("form[method=post]", root).filter(isKept)) {
    const kept = !form.matches("[data-unsaved]") && JSON.parse(sessionStorage.getItem(keyOf(form)));
    if (kept) restore(form, kept);
    keep(form);
  }
}

function restore(form, kept) {
  for (const field of fields(form).filter((each) => nameOf(each) in kept)) {
    field[isTicked(field) ? "checked" : "value"] = kept[nameOf(field)];
  }
  const changed = fields(form).filter(isDraft);
  for (const details of all("details").filter((each) => changed.some((field) => each.contains(field)))) details.open = true;
  const outdated = changed.length ? all(VERSIONS, form).filter((field) => field.value !== kept[field.name]) : [];
  for (const field of outdated) field.value = kept[field.name];
  if (outdated.length) {
    form.dataset.outdated = "";
    form.prepend(paragraph({ className: "changed", textContent: "This has changed since you began your unsaved edit." }));
  }
  if (changed.length) offerDiscard(form);
}

// The way out of a draft whose version the hub will never take.
export function offerDiscard(form) {
  if (!one(VERSIONS, form) || one("[type=reset]", form) || !hasDraft(form)) return;
  form.dataset.outdated = "";
  form.append(button({ type: "reset", textContent: "Discard my changes" }));
}

document.addEventListener("input", ({ target }) => target.form && keep(target.form));

document.addEventListener("reset", ({ target: form }) => {
  forget(form);
  if (form.matches("[data-outdated], [data-unsaved]")) return location.reload();
  form.classList.remove("unsaved");
  form.closest(".fold")?.removeAttribute("open");
  form.closest("[data-item]")?.focus({ preventScroll: true });
});
