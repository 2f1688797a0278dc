// "Try it" on a run's page: a question for the run's model, and the ranking that a job makes of its candidates.

import { mountPicture } from "./try_it_picture.js";

const POLL_MS = 700;
const SIGNED_OUT = "You are signed out. Sign in again in another tab, and then try once more.";

const oneLine = (text) => text.replace(/\s*[\r\n]+\s*/g, " ").trim();
const linesOf = (field) => field.value.split("\n").map((line) => line.trim()).filter(Boolean);
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

// It never throws. A refusal comes as `reasons`, by field, and status 0 means that no reply came.
async function request(url, options) {
  try {
    const response = await fetch(url, options);
    const { status, ok } = response;
    if (response.redirected || status === 401 || status === 403) return { status, reasons: { detail: SIGNED_OUT } };
    if (ok) return { status, body: await (response.headers.get("Content-Type").startsWith("image/") ? response.blob() : response.json()) };
    return { status, reasons: await response.json().catch(() => ({ detail: `The server refused this, with the status ${status}.` })) };
  } catch {
    return { status: 0, reasons: { detail: "The server did not answer. Check your connection, and try again." } };
  }
}

// The reasons of a list's members come by their places in it.
function sentence(reason) {
  if (typeof reason === "string" || Array.isArray(reason)) return [reason].flat().join(" ");
  return Object.entries(reason).map(([place, own]) => `Number ${Number(place) + 1}: ${sentence(own)}`).join(" ");
}

function mount(root) {
  const form = root.querySelector("form");
  const part = (name) => form.querySelector(`#try-${name}`);
  const { run, release, pictures, upload } = root.dataset;
  const get = (url) => request(url);
  const post = (url, body) => request(url, { method: "POST", body, headers: { "X-CSRFToken": form.elements.csrfmiddlewaretoken.value } });
  // The test question that was filled in, the question whose ranking is shown, and the job that is awaited.
  let filled = null;
  let ranked = null;
  let job = null;
  let isRanking = false;
  let edits = 0;

  function showErrors(reasons = {}) {
    for (const place of form.querySelectorAll("[data-error]")) place.textContent = "";
    for (const [field, reason] of Object.entries(reasons)) {
      const place = form.querySelector(`[data-error="${CSS.escape(field)}"]`) ?? form.querySelector("[data-error=detail]");
      place.textContent = `${place.textContent} ${sentence(reason)}`.trim();
    }
  }

  function onChange() {
    edits += 1;
    markIfStale();
  }

  const picture =
    part("file") &&
    mountPicture(form, {
      getPicture: (media) => get(`/api/v1/releases/${release}/files/${media}`),
      getPictures: (query) => get(`${pictures}?${new URLSearchParams(query)}`),
      pictureUrl: (media) => `/api/v1/releases/${release}/files/${media}`,
      convert: (body) => post(upload, body),
      showErrors,
      onChange,
      onShown: markIfStale,
      onDone: () => part("utterance").focus(),
    });

  const read = () => ({
    utterance: part("utterance").value.trim(),
    candidates: linesOf(part("candidates")),
    history: part("history") ? linesOf(part("history")) : [],
    ...picture?.read(),
  });

  function markIfStale() {
    const now = read();
    const isStale = ranked !== null && (JSON.stringify(now) !== JSON.stringify(ranked) || now.picture !== ranked.picture);
    part("stale").hidden = !isStale;
    part("result").classList.toggle("stale", isStale);
  }

  async function fillIn(number) {
    const count = Number(part("question").max) || Infinity;
    part("question").value = Math.min(Math.max(Math.round(number) || 1, 1), count);
    const turn = ++edits;
    const { body, reasons } = await get(`/api/v1/runs/questions/?runs=${run}&page_size=1&page=${part("question").value}`);
    // What was typed or chosen meanwhile is worth more than the question.
    if (turn !== edits) return;
    showErrors(reasons && { question: Object.values(reasons).map(sentence).join(" ") });
    if (reasons) return;
    [filled] = body.results;
    part("utterance").value = oneLine(filled.utterance);
    part("candidates").value = [filled.response, ...filled.negatives].map(oneLine).join("\n");
    if (part("history")) part("history").value = filled.history.map(oneLine).join("\n");
    await picture?.showReleased(filled.media, filled);
    markIfStale();
  }

  // A response is the true one only for the test question's own utterance and picture.
  function trueResponse({ utterance, media }) {
    const isSame = filled && utterance === oneLine(filled.utterance) && (!picture || media === filled.media);
    return isSame ? oneLine(filled.response) : null;
  }

  function showRanking({ ranking, warnings }, truth) {
    const rows = ranking.map(({ response, score }) => {
      const [row, cell] = [create("tr"), create("td")];
      cell.append(create("bdi", { textContent: response }));
      if (response === truth) cell.append(" ", create("span", { className: "badge done", lang: "en", textContent: "true response" }));
      const place = ranking.findIndex((other) => other.score === score) + 1;
      const isTied = ranking.filter((other) => other.score === score).length > 1;
      const number = (textContent) => create("td", { className: "number", textContent });
      row.append(number(isTied ? `=${place}` : place), cell, number(score.toFixed(3)));
      return row;
    });
    form.querySelector("tbody").replaceChildren(...rows);
    part("warnings").textContent = warnings.join("\n");
    part("result").hidden = false;
  }

  function say(text) {
    if (part("status").textContent !== text) part("status").textContent = text;
  }

  async function ended() {
    for (;;) {
      const { status, body, reasons } = await get(`/api/v1/jobs/${job}/`);
      if (status === 404) return { reasons: { detail: "The ranking is no longer kept. Rank the responses again." } };
      if (body?.finished_at) return { body };
      if (reasons && status > 0 && status < 429) return { reasons };
      say(body ? body.message || "Starting" : "Waiting for the server to answer");
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }

  async function rank() {
    showErrors();
    say("Sending the question");
    await picture?.loaded();
    const question = read();
    const truth = trueResponse(question);
    const fields = new FormData();
    for (const [name, value] of Object.entries(question)) {
      if (value !== null) fields.append(name, Array.isArray(value) ? JSON.stringify(value) : value);
    }
    let { body, reasons } = await post(`/api/v1/runs/${run}/rank/`, fields);
    if (body) {
      job = body.job;
      part("cancel").hidden = false;
      ({ body, reasons } = await ended());
    }
    say({ done: `Ranked first: ${body?.result?.ranking[0].response}`, cancelled: "The ranking was cancelled." }[body?.state] ?? "");
    if (body?.state !== "done") return showErrors(reasons ?? (body.error ? { detail: body.error } : {}));
    ranked = question;
    showRanking(body.result, truth);
    markIfStale();
    // The page must not move under someone who has gone on to the next question.
    if (part("stale").hidden) part("result").scrollIntoView({ block: "nearest" });
  }

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isRanking) return;
    // Not `disabled`, which would take the focus from the button.
    part("rank").ariaDisabled = isRanking = true;
    await rank();
    part("rank").ariaDisabled = isRanking = false;
    if (document.activeElement === part("cancel")) part("rank").focus();
    part("cancel").hidden = true;
  });
  part("cancel").addEventListener("click", () => post(`/api/v1/jobs/${job}/cancel/`));
  for (const name of ["utterance", "candidates", "history"]) part(name)?.addEventListener("input", onChange);
  part("question").addEventListener("change", () => fillIn(part("question").valueAsNumber));
  for (const button of form.querySelectorAll("[data-step]")) {
    button.addEventListener("click", () => fillIn(part("question").valueAsNumber + Number(button.dataset.step)));
  }
  fillIn(1);
}

// As an element, it also starts when the page of a run that has just finished is refreshed in place.
customElements.define(
  "try-it",
  class extends HTMLElement {
    connectedCallback() {
      mount(this);
    }
  },
);
