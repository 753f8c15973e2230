// Keyboard shortcuts. A letter never decides: it goes to the button or the form, and Enter does the rest.

import { all, one } from "./dom.js";
import { isOnScreen } from "./steady.js";

let pressedOn; // What had the focus when the key that may now be repeating went down.

function move(from, step) {
  const items = all("[data-item]").filter((item) => item === from || !item.matches(".gone"));
  const next = from ? items[items.indexOf(from) + step] : (items.find(isOnScreen) ?? items[0]);
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: next.offsetHeight > innerHeight ? "start" : "nearest" });
}

function use(control) {
  if (control.matches("summary")) {
    control.parentElement.open = true;
    one("form", control.parentElement).scrollIntoView({ block: "nearest" });
    (one("textarea", control.parentElement) ?? one("input:not([type=hidden])", control.parentElement)).focus();
  } else if (control.matches("button")) control.focus();
  else control.click();
}

function leave(target, item) {
  target.closest(".fold")?.removeAttribute("open");
  (item ?? one("main")).focus({ preventScroll: true });
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const [item, isCommand] = [target.closest("[data-item]"), event.ctrlKey || event.metaKey];
  const isTyping = target.matches("input:not([type=checkbox]), textarea, select");
  const submits = key === "Enter" && (isCommand || !target.matches("textarea"));
  if (!event.repeat) pressedOn = target;
  else if (submits || (target !== pressedOn && !["j", "k", "Tab"].includes(key))) return event.preventDefault();
  if (submits && target.matches("textarea")) target.form.requestSubmit();
  if (key === "Escape" && !event.isComposing && target.closest("main")) leave(target, item);
  if (isTyping || isCommand || event.altKey) return;
  const control = item && all("[aria-keyshortcuts]", item).find((each) => each.ariaKeyShortcuts === key);
  if (key === "j" || key === "k") move(item, key === "j" ? 1 : -1);
  else if (key === "?") one("#keys")?.togglePopover();
  else if (key === "/" && one("#quick-search")) event.preventDefault(), one("#quick-search").focus();
  else if (control) event.preventDefault(), use(control);
});
