// Actions run strictly in turn, and a card moves on only once its verdict is stored: no key is lost or misapplied.

import { Deck } from "./queue_cards.js";
import { pressControlsByKey } from "./keys.js";

const VERDICTS = {
  accept: { label: "accepted", style: "done" },
  exclude: { label: "paid but excluded", style: "paused" },
  reject: { label: "rejected", style: "failed" },
  return: { label: "returned", style: "queued" },
};

const byId = (id) => document.getElementById(id);
const [desk, feedback, replace] = ["queue", "feedback", "replace"].map(byId);
const { project, search, workers, acceptedEtag } = JSON.parse(byId("plan").textContent);
const deck = new Deck(desk.dataset.cards, search, workers);
const reviews = [];
let position = 0;
let card;
let pending = [];

// Without a body, it only reads.
async function call(url, body) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": document.querySelector("[name=csrfmiddlewaretoken]").value };
  const response = await fetch(url, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  const reply = await response.json().catch(() => ({}));
  if (response.ok) return reply;
  if (response.status === 401) throw new Error("You have been signed out. Reload the page.");
  const message = reply.detail ?? (Object.values(reply).flat().join(" ") || `The server answered ${response.status}.`);
  throw Object.assign(new Error(message), { reason: reply.reason });
}

async function show(index) {
  card = await deck.at(index);
  position = Math.min(index, deck.cards.length);
  byId("card").replaceChildren(card?.element ?? byId("finished").content.cloneNode(true));
  for (const button of desk.querySelectorAll("button[data-key]")) {
    const unless = { arrowleft: position === 0, u: !reviews.length, w: !card?.worker };
    button.ariaDisabled = unless[button.dataset.key] ?? !card;
  }
  if (!card) return;
  card.element.querySelector("[data-rest]").textContent = `${card.number} of ${card.total}`;
  const { label, style } = VERDICTS[card.verdict] ?? {};
  Object.assign(card.element.querySelector("[data-verdict]"), { hidden: !label, textContent: label, className: `badge ${style}` });
}

function countWaiting(change) {
  const counter = byId("waiting");
  counter.dataset.count = Math.max(Number(counter.dataset.count) + change, 0);
  counter.textContent = Number(counter.dataset.count).toLocaleString("en");
}

function remember(review, cards, newlyReviewed, etag) {
  reviews.push({ review, position, newlyReviewed, before: cards.map((one) => [one, one.verdict, one.etag]) });
  for (const one of cards) Object.assign(one, { verdict: review.verdict, etag });
  countWaiting(-newlyReviewed);
}

const agreesTo = (question, effect) => confirm([question, "", ...effect.summary].join("\n"));

// Another reviewer was first. The card takes their verdict, so that a second press overrules it knowingly.
async function showOthersVerdict() {
  const { review, verdict, etag } = await call(`${desk.dataset.answers}${card.id}/`);
  countWaiting(Number(!review) - Number(!card.verdict));
  Object.assign(card, { verdict: review ? verdict : undefined, etag });
  await show(position);
  return new Error(`Someone else has meanwhile ${review ? `marked this answer as ${VERDICTS[verdict].label}` : "undone this verdict"}.`);
}

async function decide(verdict, given) {
  if (!card) return;
  const body = { verdict, feedback: given.feedback, replace: given.replace && verdict !== "accept", etag: card.etag };
  if (verdict === "accept" && (card.verdict || "replaced" in card.element.dataset)) {
    const effect = await call(`${desk.dataset.reviews}preview/`, { project, answers: [card.id], verdict });
    if (effect.surplus && !agreesTo("Accept it beside its replacement?", effect)) return;
  }
  const answer = await call(`${desk.dataset.answers}${card.id}/decision/`, body).catch(async (error) => {
    throw error.reason === "changed" ? await showOthersVerdict() : error;
  });
  remember({ ...body, id: answer.review }, [card], card.verdict ? 0 : 1, answer.etag);
  const earlier = byId("earlier-feedback");
  if (given.feedback && ![...earlier.options].some(({ value }) => value === given.feedback)) earlier.prepend(new Option(given.feedback));
  byId("last").textContent = `Answer ${card.id}: ${VERDICTS[verdict].label}${body.replace ? ", and to be replaced" : ""}.`;
  await show(position + 1);
}

async function acceptRest() {
  if (!card?.worker) return;
  const body = { project, search: { ...search, worker: card.worker, up_to: card.newest, unreviewed: true }, verdict: "accept" };
  const effect = await call(`${desk.dataset.reviews}preview/`, body);
  if (!agreesTo("Accept the rest of this worker’s answers?", effect)) return;
  const review = await call(desk.dataset.reviews, { ...body, etag: effect.etag });
  const next = await deck.leave(card.worker);
  remember(review, deck.cards.filter((one) => one.worker === card.worker && !one.verdict), effect.answers, acceptedEtag);
  byId("last").textContent = review.job ? "A job is accepting the rest of their answers." : `The rest of their answers accepted: ${review.size}.`;
  await show(next);
}

async function undo() {
  const last = reviews.at(-1);
  if (!last) return;
  const url = `${desk.dataset.reviews}${last.review.id}/undo/`;
  const effect = await call(url);
  // Anything else only takes back what the last key did.
  if (effect.surplus && !agreesTo("Undo, and keep both answers?", effect)) return;
  await call(url, { etag: effect.etag });
  reviews.pop();
  for (const [one, verdict, etag] of last.before) Object.assign(one, { verdict, etag });
  countWaiting(last.newlyReviewed);
  [feedback.value, replace.checked] = [last.review.feedback, last.review.replace];
  byId("last").textContent = "Undone.";
  await show(last.position);
}

const ACTIONS = {
  a: (given) => decide("accept", given),
  e: (given) => decide("exclude", given),
  r: (given) => decide("reject", given),
  arrowleft: () => show(Math.max(position - 1, 0)),
  arrowright: () => show(position + 1),
  n: async () => card && show(await deck.leave(card.worker)),
  w: acceptRest,
  u: undo,
};

// Every key empties the feedback, so that none can reach another answer than it was written for.
function actionFor(key) {
  const given = { feedback: feedback.value.trim(), replace: replace.checked };
  [feedback.value, replace.checked] = ["", false];
  return Object.assign(() => ACTIONS[key](given), {
    giveBack: () => ([feedback.value, replace.checked] = [given.feedback || feedback.value, given.replace]),
  });
}

async function run(action) {
  if (pending.push(action) > 1) return;
  desk.ariaBusy = true;
  byId("trouble").hidden = true;
  while (pending.length) {
    const reviewsBefore = reviews.length;
    try {
      await pending[0]();
      pending.shift();
    } catch (error) {
      const cause = error instanceof TypeError ? "The server could not be reached." : error.message;
      const wasStored = reviews.length > reviewsBefore;
      if (!wasStored) pending[0].giveBack?.();
      Object.assign(byId("trouble"), { hidden: false, textContent: `${cause} ${wasStored ? "The verdict is saved. Press → to go on." : "Nothing was saved. Try again."}` });
      // Later keys were meant for later cards.
      pending = [];
    }
  }
  desk.ariaBusy = false;
}

for (const button of desk.querySelectorAll("button[data-key]")) {
  button.addEventListener("click", () => run(actionFor(button.dataset.key)));
}
feedback.addEventListener("keydown", (event) => {
  const confirmsConversion = event.isComposing || event.keyCode === 229;
  if (["Enter", "Escape"].includes(event.key) && !confirmsConversion) feedback.blur();
});
addEventListener("beforeunload", (event) => pending.length && event.preventDefault());
pressControlsByKey({ f: () => feedback.focus(), c: () => replace.click() });
run(() => show(0));
