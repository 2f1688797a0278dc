// The batch form: its question editor, the live preview beside it, and a guard for unsaved changes.

import { mountEditor } from "./question_editor.js";

const PAUSE_MS = 400;

const form = document.getElementById("settings");
const screen = document.getElementById("preview-screen");
const state = document.getElementById("preview-state");
const editor = mountEditor(document.getElementById("question-editor"), form.elements.questions);
let [timer, latest, shownPage] = [null, 0, null];
let isUnsaved = "refused" in form.dataset;

// Keeps what is being edited in sight in the preview.
function follow() {
  const page = screen.firstElementChild?.contentDocument;
  const name = document.activeElement.closest(".question-card")?.querySelector("[data-key=name]").value;
  const ids = document.activeElement === form.elements.instructions ? ["instructions"] : [`q-${name}-question`, `${name}-question`];
  const { scrollX, scrollY } = window;
  ids.map((id) => page?.getElementById(id)).find(Boolean)?.scrollIntoView({ block: "nearest" });
  // That scrolls this page too, if the frame is out of sight.
  scrollTo(scrollX, scrollY);
}

// A new frame replaces the old one once it shows its item, so the preview neither flickers nor fills Back's list.
function show(page) {
  if (page === shownPage) return;
  shownPage = page;
  const frame = Object.assign(document.createElement("iframe"), { title: "The worker’s page", srcdoc: page });
  frame.addEventListener("load", () => {
    const task = frame.contentDocument.getElementById("task");
    const observer = new MutationObserver(reveal);
    function reveal() {
      if (task.hidden) return;
      observer.disconnect();
      while (frame.previousElementSibling) frame.previousElementSibling.remove();
      follow();
    }
    observer.observe(task, { attributeFilter: ["hidden"] });
    reveal();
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
    screen.hidden = !reply.page && shownPage === null;
  }
  screen.classList.toggle("behind", !reply?.page);
}

form.addEventListener("input", () => {
  isUnsaved = true;
  document.getElementById("unsaved").hidden = false;
  clearTimeout(timer);
  timer = setTimeout(refresh, PAUSE_MS);
});
form.addEventListener("focusin", follow);
form.addEventListener("submit", () => (isUnsaved = false));
addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());

// Most visits to a running batch are for its progress, and never scroll this far.
new IntersectionObserver(([{ isIntersecting }], observer) => {
  if (!isIntersecting) return;
  observer.disconnect();
  refresh();
}).observe(form);
