// Bringing a page up to date. The children of a [data-live] element are matched by id.

import { all, button, one, paragraph } from "./dom.js";
import { forget, hasDraft, restoreDrafts } from "./drafts.js";
import { keepHeight, retire } from "./leaving.js";
import { steadily } from "./steady.js";

const CARD = "article[data-item]";
const MEANWHILE = "This has been dealt with meanwhile.";
const sources = new WeakMap(); // Each part of the page, as the hub wrote it.

const sourceOf = (node) => node.outerHTML.replace(/name="key" value="\w+"/g, "");

export function remember(page) {
  for (const node of all("[data-live] > *", page)) sources.set(node, sourceOf(node));
}

const isInUse = (node) => one(".fold[open], .box[open], [aria-busy], :is(input, textarea, select):focus", node);
const isBefore = (node, other) => other.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_PRECEDING;

function sayChanged(node, ...words) {
  one(":scope > .changed", node)?.remove();
  node.appendChild(paragraph({ className: "changed" })).append(...words);
}

function replace(old, fresh) {
  const [focusable, before] = ["a, button, summary, textarea, [tabindex]", all("details:not(.fold, .box)", old)];
  const focused = [old, ...all(focusable, old)].indexOf(document.activeElement);
  const after = all("details:not(.fold, .box)", fresh);
  if (before.length <= after.length) before.forEach((details, n) => (after[n].open = details.open));
  old.replaceWith(fresh);
  fresh.append(...all("#refused", old)); // Or the press would seem to have done what a colleague did.
  restoreDrafts(fresh);
  // Not onto a button: the one in that place may now do something else.
  const next = [fresh, ...all(focusable, fresh)][focused];
  if (focused >= 0) (next?.matches(":not(button)") ? next : fresh).focus({ preventScroll: true });
}

// `sent` is the form that this page is the answer to, if any, and `receipt` is what the hub said of it.
export function update(old, fresh, sent, receipt) {
  const wanted = new Map([...fresh.children].map((node) => [node.id, node]));
  for (const node of [...old.children]) {
    if (!wanted.has(node.id) && !node.matches(sent ? "[data-keep=always]" : "[data-keep]")) drop(node, sent, receipt);
  }
  let previous = null;
  for (const [id, node] of wanted) {
    const known = [...old.children].find((each) => each.id === id);
    if (!known) {
      while (node.matches(CARD) && previous?.nextElementSibling?.matches(".gone")) previous = previous.nextElementSibling;
      for (const card of node.matches(CARD) ? [node] : all(CARD, node)) card.classList.add("arrived");
    }
    if (!known || (previous && isBefore(known, previous))) {
      previous ? previous.after(known ?? node) : old.prepend(node);
    }
    if (!known) restoreDrafts(node);
    previous = known ? reconcile(known, node, sent, receipt) : node;
  }
}

function drop(node, sent, receipt) {
  const wasSelected = all("input:checked", node).some((box) => sent && box.form === sent);
  if (node.matches(".group")) update(node, node.cloneNode(), sent, receipt);
  else if (node.matches(CARD) && node.contains(sent)) all("form", node).forEach(forget), retire(node, receipt);
  else if (hasDraft(node, sent) && !node.contains(sent)) sayChanged(node, MEANWHILE);
  else if (node.matches(CARD) && !wasSelected) retire(node, MEANWHILE);
  else if (node.matches(`.group > :not(${CARD})`)) node.classList.add("vacated");
  else node.remove();
}

// What a person is reading in order to decide is never swapped for other words, until they ask.
function offer(old, fresh) {
  const what = one(".stale", fresh) && !one(".stale", old) ? "This is stale: a message has come" : "This has changed";
  const show = () => steadily(() => (replace(old, fresh), fresh.focus({ preventScroll: true })));
  sayChanged(old, `${what} since it was shown. `, button({ type: "button", textContent: "Show it as it is now", onclick: show }));
  sources.set(old, sources.get(fresh));
}

function reconcile(old, fresh, sent, receipt) {
  if (old === sent || old.matches(".gone, .vacated")) return replace(old, fresh), fresh;
  if (old.matches("[data-live]")) return update(old, fresh, sent, receipt), old;
  if (old.contains(sent)) {
    if (old.matches(CARD)) keepHeight(fresh, old.getBoundingClientRect().height);
    return replace(old, fresh), fresh;
  }
  if (sources.get(old) === sources.get(fresh)) return old;
  if ("seen" in old.dataset && "seen" in fresh.dataset && old.dataset.seen !== fresh.dataset.seen) return offer(old, fresh), old;
  if (hasDraft(old) || isInUse(old)) return old;
  return replace(old, fresh), fresh;
}
