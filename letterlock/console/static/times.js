// Times in the reader's own zone, and by the hub's clock.

import { all } from "./dom.js";

let skew = 0;

export function setHubTime(seconds) {
  skew = seconds * 1000 - Date.now();
}

export function showTimes() {
  for (const time of all("time")) {
    const at = new Date(time.dateTime);
    const minutes = Math.round((Date.now() + skew - at) / 60000);
    const year = at.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    const far = Math.abs(minutes);
    const amount = far < 60 ? `${far} min` : `${Math.round(far / 60)} h`;
    let text = minutes > 0 ? `${amount} ago` : `in ${amount}`;
    if (far < 1) text = "just now";
    if (far >= 24 * 60) text = at.toLocaleDateString(undefined, { day: "numeric", month: "short", year });
    if (time.textContent !== text) time.textContent = text;
    time.title = at.toLocaleString();
  }
}
