// The chat's box. It is emptied at once and never replaced, so whatever is typed while a message is on its way stays.

import { one, paragraph } from "./dom.js";
import { keep } from "./drafts.js";

const NO_ANSWER = "The hub did not answer. Send it again: it will not arrive twice.";
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
let sending = Promise.resolve(); // Messages go one at a time, so that they arrive in order.

async function problemWith(form, body) {
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", body, redirect: "manual" });
    if (response.type === "opaqueredirect") return null;
    return one("#problem", new DOMParser().parseFromString(await response.text(), "text/html")).textContent;
  } catch {
    return NO_ANSWER;
  }
}

// With its key, by which the hub knows a repeat.
function putBack(form, body, problem) {
  const { text, file, key } = form.elements;
  const files = new DataTransfer();
  for (const each of [...body.getAll("file"), ...file.files]) if (each.name) files.items.add(each);
  [text.value, file.files, key.value] = [[body.get("text"), text.value].filter(Boolean).join("\n"), files.files, body.get("key")];
  keep(form);
  one("#refused")?.remove();
  form.prepend(paragraph({ className: "problem", id: "refused", role: "alert", textContent: problem }));
}

export function say(form) {
  const [{ text, file, key }, body] = [form.elements, new FormData(form)];
  text.focus();
  if (!text.value.trim() && !file.files.length) return sending;
  [text.value, file.value, key.value] = ["", "", newKey()];
  keep(form);
  one("#refused")?.remove();
  one("#chat").scrollTop = 0; // It is laid out from the bottom.
  return (sending = sending.then(async () => {
    const problem = await problemWith(form, body);
    if (problem) putBack(form, body, problem);
  }));
}

document.addEventListener("keydown", (event) => {
  const { key, target, shiftKey, ctrlKey, metaKey, isComposing, keyCode } = event;
  // Safari ends a composition before the Enter that ended it, and marks that key only by its code.
  if (key !== "Enter" || shiftKey || ctrlKey || metaKey || isComposing || keyCode === 229) return;
  if (target.matches("#composer textarea")) event.preventDefault(), target.form.requestSubmit();
});
