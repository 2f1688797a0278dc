// The batch form: its question editor, the live preview beside it, and a guard for unsaved changes.

import { mountEditor } from "./question_editor.js";

const PAUSE_MS = 400;

const form = document.getElementById("settings");
const screen = document.getElementById("preview-screen");
const state = document.getElementById("preview-state");
const editor = mountEditor(document.getElementById("question-editor"), form.elements.questions);
let [timer, latest, shownPage] = [null, 0, null];
let isUnsaved = "refused" in form.dataset;

// A new frame replaces the old one once it has loaded, so the preview neither flickers nor fills the Back button's list.
function show(page) {
  if (page === shownPage) return;
  shownPage = page;
  const frame = Object.assign(document.createElement("iframe"), { title: "The worker’s page", srcdoc: page });
  frame.addEventListener("load", () => {
    while (frame.previousElementSibling) frame.previousElementSibling.remove();
  });
  screen.append(frame);
}

async function refresh() {
  const number = ++latest;
  const response = await fetch(form.dataset.preview, { method: "POST", body: new FormData(form) }).catch(() => null);
  const reply = response?.ok && (await response.json().catch(() => null));
  if (number !== latest) return;
  if (!reply) state.textContent = "The preview could not be loaded. Your changes are still in the form.";
  else {
    editor.showProblems(reply.problems);
    state.textContent = reply.problems.length ? "The preview will catch up once the questions are valid." : reply.note;
    if (reply.page) show(reply.page);
  }
  screen.classList.toggle("behind", !reply || reply.problems.length > 0);
}

form.addEventListener("input", () => {
  isUnsaved = true;
  document.getElementById("unsaved").hidden = false;
  clearTimeout(timer);
  timer = setTimeout(refresh, PAUSE_MS);
});
form.addEventListener("submit", () => (isUnsaved = false));
addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());

// Most visits to a running batch are for its progress, and never scroll this far.
new IntersectionObserver(([{ isIntersecting }], observer) => {
  if (!isIntersecting) return;
  observer.disconnect();
  refresh();
}).observe(form);
