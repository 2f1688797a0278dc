// The worker's page: claims items, submits answers and never loses typed text.
// What an item looks like is up to the task kind's module, which exports mount(form, services).

import "./clicks.js";
import { connect } from "./api.js";
import { orient, orientAll } from "./direction.js";
import { keepDrafts } from "./drafts.js";
import { watchFields } from "./fields.js";
import { leaseClock, progressMeter, termsMeter } from "./meters.js";
import { skipControls } from "./skipping.js";
import { countTyping } from "./typing.js";

const FRESH_DRAFT = { _typing: { typed: 0, pasted: 0 } };

const element = (id) => document.getElementById(id);
const config = JSON.parse(element("config").textContent);
const { token, batch, script, text, wording, preview } = config;
const form = element("task");
const api = preview ? (await import(preview.script)).connect(config) : connect(token);
const [kind, asking] = await Promise.all([import(script), config.questions.length > 0 ? import("./questions.js") : null]);
const questions = await asking?.mountQuestions(form, config.questions, saveDraft);
const goOn = () => questions?.goOn();
const task = kind.mount(form, { api, loadMedia: api.blob, onChange: saveDraft, goOn, onDone: () => goOn() || form.requestSubmit() });
const readAnswer = () => ({ ...task.read?.(), ...questions?.read() });
let typing = countTyping(form);
if (config.evidence) typing = (await import("./evidence.js")).addEvidence(typing, form, config.evidence, () => busy || saveDraft());
const drafts = keepDrafts(api, token, onDraftSaved, !preview);
const clock = leaseClock(element("clock"), () => say(text.timeUp, true));
const terms = termsMeter(element("terms"), config);
const showProgress = progressMeter(element("tally"), element("progress"), text, fetchProgress, terms.answersBefore);
const isBusy = () => busy;
const fields = watchFields(form, isBusy);
const haveText = () => fields.haveText() || questions?.anyAnswered();
// The quota tells one visit from the next.
const undoKey = `deixis-undo-${token.slice(-8)}-${batch}-${config.terms.quota}`;
const skipping = skipControls({ key: undoKey, isBusy, haveText, skip, undo });

let lease = null;
let busy = false;
// These are loaded when first needed. A browser remembers a failed import, so each try has its own address.
let [waiting, flagging, tries] = [null, null, 0];

function say(message, isProblem = false) {
  element("status").textContent = message;
  element("status").classList.toggle("problem", isProblem);
}

// Returns whether any reason was shown beside its part of the answer.
function showErrors(reasons) {
  const inTask = task.showErrors?.(reasons);
  return questions?.showErrors(reasons, !inTask) || inTask;
}

function offerToMoveOn(message) {
  say(message, true);
  clock.stop();
  element("skip").hidden = element("flag").hidden = true;
  element("move-on").hidden = false;
}

// The draft may quote what was erased, and the worker may just have been paid for it.
function onRefused({ reason, detail }) {
  offerToMoveOn(detail);
  if (reason !== "taken_down") return;
  drafts.forget(lease);
  fetchProgress();
}

async function wait(refusal) {
  lease = null;
  clock.stop();
  waiting ??= (await import(`./waiting.js?${tries++}`).catch(() => null))?.waitingRoom(config, claim);
  form.hidden = true;
  if (waiting) return waiting.enter(refusal, skipping.canUndo());
  element("waiting").hidden = false;
  element("waiting-text").textContent = text.notLoaded;
  setTimeout(claim, 5000);
}

// It never resolves, so that nothing is typed or sent while the page is leaving.
function reloadQuestions() {
  history.replaceState({ questionsChanged: true }, "");
  location.reload();
  return new Promise(() => {});
}

async function fetchProgress() {
  const reply = await api.get(`batches/${batch}/progress/?terms=true`);
  if (reply.status === 200) terms.revise(reply.body.terms);
  return reply;
}

async function present(reply, message = "") {
  flagging?.reset();
  const newRate = terms.show(reply);
  showProgress(reply);
  if (reply.lease === null) return wait(reply);
  if (reply.wording > wording) return reloadQuestions();
  await task.show(reply.item, reply);
  lease = reply.lease;
  const unsent = drafts.load(lease);
  const { _typing: counts, ...values } = unsent ?? reply.draft ?? FRESH_DRAFT;
  task.write?.(values);
  questions?.show(reply.item, values);
  typing.startFrom(counts);
  if (unsent) saveDraft();
  showErrors({});
  const news = newRate || (history.state?.questionsChanged && text.questionsChanged);
  if (history.state) history.replaceState(null, "");
  say(news || message || (reply.answered === 0 ? text.readFirst : ""), Boolean(news));
  clock.start(reply.seconds_left);
  waiting?.stopAsking();
  element("waiting").hidden = true;
  element("move-on").hidden = true;
  form.hidden = element("skip").hidden = element("flag").hidden = false;
  orientAll(form);
  fields.fit();
  // Beside the editor, the admin is typing elsewhere.
  if (!preview?.framed) (task.focus ?? questions.focus)();
}

async function oneAtATime(action) {
  if (busy) return;
  busy = true;
  form.ariaBusy = "true";
  try {
    return await action();
  } finally {
    busy = false;
    form.ariaBusy = "false";
  }
}

const whyNotSent = (status) => (status === 401 ? text.linkReplaced : text.notSent);

function claim() {
  waiting?.stopAsking();
  return oneAtATime(async () => {
    const { status, body } = await api.post(`batches/${batch}/claim/`);
    if (body && "lease" in body) await present(body, skipping.canUndo() ? text.skipped : "");
    else if (lease !== null) say(whyNotSent(status), true);
    else await wait(status === 401 ? { detail: text.linkReplaced } : { reason: "unreachable", detail: text.notLoaded });
  });
}

function submit() {
  if (task.lacksPicture?.()) return say(text.noPicture, true);
  return oneAtATime(async () => {
    const { status, body } = await api.post(`leases/${lease}/submit/`, { answer: readAnswer(), typing: typing.read(), wording, next: true });
    if (status === 200) {
      drafts.forget(lease);
      skipping.offerUndo(null);
      await present(body.next, text.saved);
    } else if (status === 400) say(showErrors(body) ? "" : Object.values(body).join(" "), true);
    else if (status === 409 && body.reason === "changed") await drafts.flush().then(reloadQuestions);
    else if (status === 409 || status === 404) onRefused(body);
    else say(whyNotSent(status), true);
  });
}

// The draft is sent first, so that an undo brings back every word.
async function giveUp(action, request, message) {
  await drafts.flush();
  const reply = await api.post(`leases/${lease}/${action}/`, { ...request, next: true });
  if (reply.status !== 200) return reply;
  skipping.offerUndo(lease);
  await present(reply.body.next, message);
  return reply;
}

// Resolves to whether the item was skipped.
function skip() {
  return oneAtATime(async () => {
    const { status, body } = await giveUp("skip", {}, text.skipped);
    if (status === 404) offerToMoveOn(body.detail);
    else if (status !== 200) say(whyNotSent(status), true);
    return status === 200;
  });
}

function openFlagDialog() {
  return oneAtATime(async () => {
    flagging ??= (await import(`./flagging.js?${tries++}`).catch(() => null))?.flagDialog(element("flag-dialog"), flag);
    if (flagging) flagging.open(haveText());
    else say(text.notSent, true);
  });
}

function flag(reason) {
  return oneAtATime(async () => {
    const { status, body } = await giveUp("flag", { reason }, text.flagged);
    if (status === 200) return null;
    return status === 400 ? Object.values(body).join(" ") : whyNotSent(status);
  });
}

function undo(skipped) {
  return oneAtATime(async () => {
    await drafts.flush();
    const { status, body } = await api.post(`leases/${skipped}/unskip/`, { next: true });
    if (status === 200 || status === 409) skipping.offerUndo(null);
    if (status === 200) return present(body.next);
    const problem = status === 409 ? body.detail : whyNotSent(status);
    if (lease === null) waiting?.tell(problem);
    else say(problem, true);
  });
}

function saveDraft() {
  if (lease !== null) drafts.save(lease, { ...readAnswer(), ...task.readExtras?.(), ...questions?.readExtras(), _typing: typing.read() });
}

function onDraftSaved(savedLease, { status, body }) {
  if (savedLease !== lease || busy) return;
  task.showDraftState?.(status === 200);
  if (status === 409) onRefused(body);
  if (status !== 200 || body.seconds_left === 0) return;
  if (element("status").textContent === text.timeUp) say("");
  clock.start(body.seconds_left);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  submit();
});
document.addEventListener("input", ({ target }) => target.matches("[dir]") && orient(target));
element("flag").addEventListener("click", openFlagDialog);
// The next press may be the one that fetches the picture.
form.addEventListener("click", () => element("status").textContent === text.noPicture && say(""));
element("move-on").addEventListener("click", claim);

claim();
