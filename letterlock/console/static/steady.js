// A press must hit what the person aimed at. The item under the pointer stays where it is when the page changes, and a
// button that has just appeared or moved takes no press for a moment.

import { all, one } from "./dom.js";

const SETTLE_MS = 800; // Longer than a slow double tap.
const REACH_PX = 48;
const IDLE_MS = 60000;
const SCROLL_MS = 500;
const DECIDING = "[data-item]:has(> .remedies > *)";

// Not :hover, which stays behind after a touch.
let pointer;
let isTouch = matchMedia("(pointer: coarse)").matches;
let isAtWork = isTouch;
let [usedAt, pressedAt, scrolledAt] = [Date.now(), 0, 0];

function track(event) {
  [pointer, isTouch, usedAt] = [event, event.pointerType !== "mouse", Date.now()];
  isAtWork = isTouch || Boolean(event.target.closest?.("main"));
  if (event.type === "pointerdown") pressedAt = usedAt;
}

document.addEventListener("pointermove", track);
document.addEventListener("pointerdown", track);
document.addEventListener("keydown", () => ([isAtWork, usedAt] = [true, Date.now()]));
document.addEventListener("scroll", () => (scrolledAt = Date.now()));
document.documentElement.addEventListener("pointerleave", () => isTouch || ([pointer, isAtWork] = [null, false]));

function isNear(node, margin) {
  const { left, right, top, bottom } = node.getBoundingClientRect();
  return pointer && left - margin <= pointer.x && pointer.x <= right + margin && top - margin <= pointer.y && pointer.y <= bottom + margin;
}

export function isOnScreen(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

const isPointedAt = (node) => !isTouch && isNear(node, 0);

// Whether taking this away could put something else where the person is about to press.
export function isInTheWay(node) {
  const isWatched = isAtWork && Date.now() - usedAt < IDLE_MS;
  return isPointedAt(node) || (isWatched && (isOnScreen(node) || Date.now() - scrolledAt < SCROLL_MS));
}

const buttons = () => all("main button");
const isInReach = (button) => (isTouch ? isOnScreen(button) : isNear(button, REACH_PX)); // A finger can land anywhere.
const settle = (button) => button.animate({ pointerEvents: ["none", "none"], opacity: [0.5, 0.5] }, SETTLE_MS);

function placeOf(node) {
  const { x, y } = node.getBoundingClientRect();
  return { x, y };
}

function anchor() {
  const items = all(DECIDING).filter(isOnScreen);
  const inUse = items.find(isPointedAt) ?? items.find((item) => item.contains(document.activeElement));
  return inUse ?? (scrollY > 0 ? items[0] : null);
}

function scrollExactly(distance) {
  const needed = scrollY + distance + innerHeight;
  if (needed > document.documentElement.scrollHeight + 1) document.body.style.minHeight = `${needed}px`;
  scrollBy(0, distance);
}

export function steadily(change) {
  const [body, held] = [document.body, anchor()];
  const places = new Map([...buttons(), ...(held ? [held] : [])].map((node) => [node, placeOf(node)]));
  change();
  const same = held && body === document.body && document.getElementById(held.id);
  const drift = same ? placeOf(same).y - places.get(held).y : 0;
  if (Math.abs(drift) >= 1) scrollExactly(drift);
  for (const button of buttons()) {
    const [was, now] = [places.get(button), placeOf(button)];
    const hasMoved = !was || Math.hypot(now.x - was.x, now.y - was.y) > 2;
    if (hasMoved && isInReach(button)) settle(button);
  }
}

export function reveal(node, block = "nearest") {
  if (!node) return;
  node.scrollIntoView({ block });
  buttons().filter(isInReach).forEach(settle);
}

// Unfolding a form rearranges its row of buttons.
document.addEventListener(
  "toggle",
  () => Date.now() - pressedAt < SETTLE_MS && buttons().filter((button) => isNear(button, 0)).forEach(settle),
  { capture: true },
);

// The second click of a double click is never a second decision.
document.addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.preventDefault());

// An item that came in above the screen is announced until it has been in sight.
export function announceArrivals() {
  for (const item of all(".arrived").filter((each) => each.getBoundingClientRect().top >= 0)) item.classList.remove("arrived");
  one("#arrivals")?.toggleAttribute("hidden", !one(".arrived"));
}

document.addEventListener("click", ({ target }) => {
  const item = target.matches("#arrivals") && one(".arrived");
  if (item) reveal(item, "start"), item.focus();
});
