// A card that has been dealt with keeps its room, and says what became of it, for as long as it is in the way.

import { all, one, paragraph } from "./dom.js";
import { announceArrivals, isInTheWay, steadily } from "./steady.js";

const TIDY_MS = 500;

export function keepHeight(node, height) {
  node.style.minHeight = `${height}px`;
  node.classList.add("stretched");
}

export function retire(card, words) {
  if (card.matches(".gone")) return;
  const [remedies, hadFocus] = [all(":scope > .remedies", card).at(-1), card.contains(document.activeElement)];
  keepHeight(card, card.getBoundingClientRect().height);
  remedies.replaceChildren(one("#refused", card) ?? paragraph({ className: "receipt", textContent: words }));
  one(":scope > .changed", card)?.remove();
  for (const part of card.children) part.inert = part !== remedies;
  card.classList.add("gone");
  if (hadFocus) card.focus({ preventScroll: true });
}

export function tidy() {
  const isAnyLeft = one("article[data-item]:not(.gone)");
  for (const card of all(".stretched").filter((each) => !(isAnyLeft && isInTheWay(each)))) {
    if (card.matches(".gone")) card.remove();
    card.style.minHeight = "";
    card.classList.remove("stretched");
  }
  for (const part of all(".group:not(:has(.gone)) > .vacated")) part.remove();
  for (const group of all(".group:not(:has(*))")) group.remove();
}

setInterval(() => {
  if (one(".stretched")) steadily(tidy);
  announceArrivals();
}, TIDY_MS);
