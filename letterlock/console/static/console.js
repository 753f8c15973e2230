// Every page works without this. With it, pages stay current, a refused form keeps its text, and keys move about.

import { say } from "./chat.js";
import { all, one, paragraph } from "./dom.js";
import { forget, hasDraft, keep, offerDiscard, restoreDrafts } from "./drafts.js";
import "./keys.js";
import { tidy } from "./leaving.js";
import { remember, update } from "./merging.js";
import "./selecting.js";
import { reveal, steadily } from "./steady.js";
import { setHubTime, showTimes } from "./times.js";

const REST_MS = 1000;
const CHAT_REST_MS = 250;
const RECHECK_MS = 2000;
const TOAST_MS = 6000;
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

function show(page, sent) {
  const [old, fresh] = [one("main"), one("main", page)];
  const isSamePage = old.dataset.here.split("#")[0] === fresh.dataset.here.split("#")[0];
  remember(page);
  document.title = page.title;
  if (isSamePage && old.matches("[data-live]") && fresh.matches("[data-live]")) {
    const focused = document.activeElement;
    const receipt = one("#toast", page).textContent.trim();
    if (sent) toast(receipt);
    update(one("#nav"), one("#nav", page), null);
    update(old, fresh, sent, receipt);
    tidy();
    if (focused.isConnected) focused.focus({ preventScroll: true }); // Moving it took the focus away.
  } else {
    history.pushState(null, "", fresh.dataset.here);
    document.body.replaceWith(page.body);
    scrollTo(0, 0);
    arrive();
  }
  enhance();
}

// Following the hub

let stream, timer;
let isBehind = false; // The page shows less than the hub has, and so is fetched again.
let forms = 0; // A page that was fetched before the latest form's answer is older than that answer.

function soon() {
  isBehind = true;
  timer ??= setTimeout(refresh, 50);
}

async function refresh() {
  const [main, before] = [one("main"), forms];
  let isAway = (isBehind = false);
  try {
    if (!main.matches("[data-follows]")) return;
    const response = await fetch(main.dataset.here);
    isAway = response.status >= 500;
    if (response.redirected) {
      stream?.close();
      hasDraft(main) || one(".once") ? toast("You are signed out. Copy your text, and reload.") : location.assign(response.url);
    } else if (response.ok) {
      const page = await parse(response);
      if (before === forms && !one("[aria-busy]")) steadily(() => show(page, null));
      else isBehind = true;
    }
  } catch {
    isAway = true;
  } finally {
    one("#away")?.toggleAttribute("hidden", !isAway);
    isBehind ||= isAway && !document.hidden;
    timer = setTimeout(() => ((timer = null), isBehind && soon()), one("#chat") && !isAway ? CHAT_REST_MS : REST_MS);
  }
}

function follow() {
  stream?.close();
  // A browser allows six connections to a hub, so a tab that is out of sight gives its own up.
  if (document.hidden || !one("main[data-follows]")) return;
  const opened = (stream = new EventSource("/live"));
  stream.onopen = stream.onmessage = soon;
  stream.onerror = () => {
    soon();
    if (opened.readyState === EventSource.CLOSED) setTimeout(() => opened === stream && follow(), 5 * REST_MS);
  };
}

// Forms

let toastTimer;

function toast(words) {
  const note = words.trim() && paragraph({ textContent: words.trim() });
  one("#toast")?.replaceChildren(note);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => one("#toast")?.replaceChildren(), TOAST_MS);
}

function refuse(form, problem) {
  const note = paragraph({ className: "problem", id: "refused", role: "alert" });
  note.dataset.keep = "";
  note.append(...problem);
  form.append(note);
  reveal(note);
  keep(form);
  offerDiscard(form);
  soon();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.matches("[action='/sign-out']")) sessionStorage.clear();
  if (form.method !== "post" || !one("main[data-live]") || form.closest(".side")) return;
  event.preventDefault();
  if (form.matches("#composer form")) return say(form).then(soon);
  if (form.ariaBusy) return;
  const data = new FormData(form, event.submitter);
  const item = form.closest("[data-item]")?.id;
  const isTrial = event.submitter?.matches("[data-trial]"); // It saves nothing, so the form stays as it was typed.
  const action = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  for (const outdated of all("#refused, #test")) outdated.remove();
  form.ariaBusy = "true";
  if (!isTrial) forget(form); // At once, or leaving before the answer would offer a sent reply again.
  try {
    const body = form.enctype === "multipart/form-data" ? data : new URLSearchParams(data);
    const page = await parse(await fetch(action, { method: "POST", body }));
    if (one("#problem", page)) return refuse(form, one("#problem", page).childNodes);
    const news = form.matches("#reply") ? "still-paused" : one(".once, #test, #invitation", page)?.id;
    steadily(() => show(page, isTrial ? null : form));
    reveal(document.getElementById(news));
    // Never on to the next item, where one key too many would act on what has not been read.
    if (document.activeElement === document.body) (document.getElementById(item) ?? one("main")).focus({ preventScroll: true });
    one("#composer textarea")?.focus();
  } catch {
    refuse(form, ["The hub did not answer, so this may or may not have been done. Look before you try again."]);
  } finally {
    form.ariaBusy = null;
    forms += 1;
  }
});

// A part that is in use is left as it is, so it catches up once its form is put away.
document.addEventListener("reset", soon);
document.addEventListener("toggle", ({ target }) => target.matches(".fold:not([open]), .box:not([open])") && soon(), { capture: true });

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const field = one("input", target.parentElement);
  field.select();
  await navigator.clipboard.writeText(field.value);
  target.textContent = "Copied";
});

// Starting

function enhance() {
  showTimes();
  for (const button of all("[data-copy]")) button.hidden = !navigator.clipboard;
}

// On a phone, the navigation is one row that scrolls.
function showPlace() {
  const place = one("#nav [aria-current]");
  if (place) one("#nav").scrollLeft += place.getBoundingClientRect().left - (innerWidth - place.offsetWidth) / 2;
}

function arrive() {
  const now = one("main").dataset.now;
  if (now) setHubTime(now);
  toast(one("#toast")?.textContent ?? "");
  showPlace();
  follow();
  restoreDrafts();
}

// A conversation opens on what its people wrote last, unless the answers to that fill the screen.
function showNewest() {
  const [last, asked] = [".timeline > .bubble", ".timeline > .bubble.in"].map((each) => all(each).at(-1));
  if (!last || !one("#end[data-live]") || !["", "#end"].includes(location.hash)) return;
  (asked && last.offsetTop - asked.offsetTop < innerHeight * 0.7 ? asked : last).scrollIntoView();
}

remember(document);
arrive();
enhance();
// Once the browser has gone to `#end`. After a reload or Back, it returns to where the reader was.
if (performance.getEntriesByType("navigation")[0]?.type === "navigate") addEventListener("load", showNewest);
if (new URLSearchParams(location.search).has("done")) history.replaceState(null, "", one("main").dataset.here + location.hash);
setInterval(showTimes, 30000);
// No event tells that an agent has failed to turn up.
setInterval(() => one("[data-recheck]") && !document.hidden && soon(), RECHECK_MS);
document.addEventListener("visibilitychange", follow);
addEventListener("pagehide", () => stream?.close());
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
addEventListener("popstate", () => location.pathname !== one("main").dataset.here.split(/[?#]/)[0] && location.reload());
