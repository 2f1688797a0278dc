// The worker's page: claims items, submits answers and never loses typed text.
// What an item looks like is up to the task kind's module, which exports mount(form, services).

import "./clicks.js";
import { connect } from "./api.js";
import { keepDrafts } from "./drafts.js";
import { leaseClock, progressMeter } from "./meters.js";

const POLL_MS = 5000;
const WORTH_WAITING = ["try_again_later", "paused", "not_open"];

const element = (id) => document.getElementById(id);
const { token, batch, script, text } = JSON.parse(element("config").textContent);
const form = element("task");
const api = connect(token);
const task = (await import(script)).mount(form, { loadMedia: api.blob, onChange: saveDraft });
const drafts = keepDrafts(api, token, onDraftSaved);
const clock = leaseClock(element("clock"), () => say(text.timeUp, true));
const showProgress = progressMeter(element("tally"), element("progress"), text, () => api.get(`batches/${batch}/progress/`));

let lease = null;
let busy = false;
let poll = null;

function say(message, isProblem = false) {
  element("status").textContent = message;
  element("status").classList.toggle("problem", isProblem);
}

function offerToMoveOn(message) {
  say(message, true);
  clock.stop();
  element("skip").hidden = true;
  element("move-on").hidden = false;
}

function wait(message, keepAsking) {
  const wasWorking = element("waiting").hidden;
  lease = null;
  clock.stop();
  form.hidden = true;
  element("waiting").hidden = false;
  element("waiting-text").textContent = message;
  if (wasWorking) element("check-again").focus();
  // Spread out, so that a crowd that is waiting does not ask all at once.
  if (keepAsking) poll = setTimeout(claim, POLL_MS * (1 + Math.random()));
}

async function present(reply, message = "") {
  showProgress(reply.answered, reply.lease !== null);
  if (reply.lease === null) return wait(reply.detail, WORTH_WAITING.includes(reply.reason));
  await task.show(reply.item);
  lease = reply.lease;
  const unsent = drafts.load(lease);
  task.write(unsent ?? reply.draft ?? {});
  if (unsent) saveDraft();
  task.showErrors({});
  say(message || (reply.answered === 0 ? text.readFirst : ""));
  clock.start(reply.seconds_left);
  element("waiting").hidden = element("move-on").hidden = true;
  form.hidden = element("skip").hidden = false;
  task.focus();
}

async function oneAtATime(action) {
  if (busy) return;
  busy = true;
  form.ariaBusy = "true";
  try {
    await action();
  } finally {
    busy = false;
    form.ariaBusy = "false";
  }
}

function claim() {
  clearTimeout(poll);
  return oneAtATime(async () => {
    const { status, body } = await api.post(`batches/${batch}/claim/`);
    if (body && "lease" in body) await present(body);
    else if (lease !== null) say(status === 401 ? text.linkReplaced : text.notSent, true);
    else wait(status === 401 ? text.linkReplaced : text.notLoaded, status !== 401);
  });
}

function finish(action, request = {}) {
  return oneAtATime(async () => {
    const { status, body } = await api.post(`leases/${lease}/${action}/`, { ...request, next: true });
    if (status === 200) {
      drafts.forget(lease);
      await present(body.next, body.duplicate ? text.duplicate : "id" in body ? text.saved : "");
    } else if (status === 400) say(task.showErrors(body) ? "" : Object.values(body).join(" "), true);
    else if (status === 409 || status === 404) offerToMoveOn(body.detail);
    else say(status === 401 ? text.linkReplaced : text.notSent, true);
  });
}

function saveDraft() {
  if (lease !== null) drafts.save(lease, task.read());
}

function onDraftSaved(savedLease, { status, body }) {
  if (savedLease !== lease || busy) return;
  if (status === 409) offerToMoveOn(body.detail);
  if (status !== 200 || body.seconds_left === 0) return;
  if (element("status").textContent === text.timeUp) say("");
  clock.start(body.seconds_left);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  finish("submit", { answer: task.read() });
});
// What is typed while an answer is on its way would be wiped by the next item.
form.addEventListener("beforeinput", (event) => busy && event.preventDefault());
element("skip").addEventListener("click", () => finish("skip"));
element("move-on").addEventListener("click", claim);
element("check-again").addEventListener("click", claim);

claim();
