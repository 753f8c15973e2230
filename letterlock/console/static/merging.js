// Bringing a page up to date. The children of a [data-live] element are matched by id.

import { all, one, paragraph } from "./dom.js";
import { hasDraft, restoreDrafts } from "./drafts.js";

// Set while the page shows less than the hub has, so that it is fetched again.
export const view = { isBehind: false };

const sources = new WeakMap(); // Each part of the page, as the hub wrote it.

const sourceOf = (node) => node.outerHTML.replace(/name="key" value="\w+"/g, "");

export function remember(page) {
  for (const node of all("[data-live] > *", page)) sources.set(node, sourceOf(node));
}

const isInUse = (node) => one(".fold[open], .box[open], [aria-busy], :is(input, textarea, select):focus", node);
const isBefore = (node, other) => other.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_PRECEDING;

function sayChanged(node, words) {
  if (one(".changed", node)) return;
  node.append(paragraph({ className: "changed", textContent: words }));
}

function replace(old, fresh) {
  const [focusable, before] = ["a, button, summary, textarea, [tabindex]", all("details:not(.fold, .box)", old)];
  const focused = [old, ...all(focusable, old)].indexOf(document.activeElement);
  const after = all("details:not(.fold, .box)", fresh);
  if (before.length <= after.length) before.forEach((details, n) => (after[n].open = details.open));
  old.replaceWith(fresh);
  restoreDrafts(fresh);
  // Not onto a button: the one in that place may now do something else.
  const next = [fresh, ...all(focusable, fresh)][focused];
  if (focused >= 0) (next?.matches(":not(button)") ? next : fresh).focus({ preventScroll: true });
}

// Not :hover, which a retired item loses, and which stays behind after a touch.
let pointer;
document.addEventListener("pointermove", (event) => (pointer = event.pointerType === "touch" ? null : event));
document.documentElement.addEventListener("pointerleave", () => (pointer = null));

function isUnderPointer(node) {
  if (!pointer) return false;
  const { left, right, top, bottom } = node.getBoundingClientRect();
  return left <= pointer.x && pointer.x <= right && top <= pointer.y && pointer.y <= bottom;
}

// `sent` is the form that this page is the answer to, if any.
export function update(old, fresh, sent) {
  const wanted = new Map([...fresh.children].map((node) => [node.id, node]));
  // Nothing may slide under a pointer that is about to approve something else.
  const aimed = !sent && all("[data-item] .remedies").find(isUnderPointer)?.closest("[data-item]");
  for (const node of [...old.children]) {
    if (wanted.has(node.id) || (!sent && node.matches("[data-keep]"))) continue;
    if (hasDraft(node) && !node.contains(sent)) sayChanged(node, "This has been dealt with meanwhile.");
    else if (aimed) retire(node);
    else node.remove();
  }
  let previous = null;
  for (const [id, node] of wanted) {
    const known = [...old.children].find((each) => each.id === id);
    if (!known && aimed && !previous?.contains(aimed) && isBefore(previous ?? old, aimed)) {
      view.isBehind = true;
      continue;
    }
    if (!known || (previous && isBefore(known, previous))) {
      previous ? previous.after(known ?? node) : old.prepend(node);
    }
    previous = known ? reconcile(known, node, sent) : node;
  }
}

function retire(node) {
  node.classList.add("gone");
  node.inert = view.isBehind = true;
}

function reconcile(old, fresh, sent) {
  if (old === sent || old.inert) return replace(old, fresh), fresh;
  if (old.matches("[data-live]")) return update(old, fresh, sent), old;
  if (old.contains(sent)) return replace(old, fresh), fresh;
  if (sources.get(old) === sources.get(fresh)) return old;
  // What a person is reading in order to decide is never swapped for other words.
  if ("seen" in old.dataset && "seen" in fresh.dataset && old.dataset.seen !== fresh.dataset.seen) {
    const what = one(".stale", fresh) && !one(".stale", old) ? "This is stale: a message has come" : "This has changed";
    return sayChanged(old, `${what} since it was shown. Reload the page to read it.`), old;
  }
  if (hasDraft(old) || isInUse(old)) return old;
  return replace(old, fresh), fresh;
}
