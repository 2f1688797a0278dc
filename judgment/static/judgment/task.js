// The judgment task: a scene, what was said in it, and one line to rate or several to choose from.

import { mountMarkedPicture } from "../annotation/marked_picture.js";

const element = (id) => document.getElementById(id);
const words = document.querySelector(".judging").dataset;

function make(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// What was done follows what was said, in brackets.
function line(said, done) {
  if (!said && !done) return make("i", {}, words.nothing);
  const action = done ? [said && " ", make("i", { dir: "auto" }, `(${done})`)] : [];
  return make("span", { dir: "auto", lang: words.language, translate: false }, said, ...action);
}

// Returns the turns so far, and the candidates with the name of the side that says them.
function linesOf(item) {
  const said = [...item.history, ...(item.utterance === null ? [] : [item.utterance])];
  // In a picture, the speaker begins and the two sides take turns.
  const who = (place) => make("b", {}, words[item.speakers?.[place] ?? (place % 2 ? "listener" : "speaker")], " ");
  return {
    turns: said.map((text, place) => make("li", {}, who(place), line(text, item.history_actions?.[place]))),
    candidates: item.candidates.map((text, place) => (item.judged === "action" ? line("", text) : line(text, item.candidate_actions[place]))),
    side: who(said.length),
  };
}

// By its place, since some keyboards have other signs or other digits there.
const digitOf = (event) => event.key.length === 1 && /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1];
const isPlain = (event) => !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);

function mountChoice(form, group, { onChange, onDone }) {
  const inputs = () => [...group.querySelectorAll("input")];
  const focus = () => (group.querySelector(":checked") ?? group).focus({ preventScroll: true });
  let values = [];

  function showError(message) {
    element("choice-error").textContent = message;
    group.ariaInvalid = String(message !== "");
  }

  group.addEventListener("change", () => {
    showError("");
    onChange();
  });
  // The keys work wherever nothing else has a use for them, so that a press on the picture does not switch them off.
  document.addEventListener("keydown", (event) => {
    if (form.hidden || !isPlain(event) || event.target.closest("dialog, #questions")) return;
    const digit = digitOf(event);
    // The tenth candidate has the key 0.
    const input = digit && inputs()[(Number(digit) + 9) % 10];
    if (!input && (event.key !== "Enter" || event.target.closest("button, a"))) return;
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    if (input) {
      input.focus();
      input.click();
    } else if (group.querySelector(":checked")) onDone();
    else form.requestSubmit();
  });
  // A held Enter would send the next item too.
  group.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());

  return {
    list({ candidates }) {
      const options = [...candidates, ...(group.dataset.tie ? [make("span", { className: "tie" }, group.dataset.tie)] : [])];
      values = options.map((option, place) => (place < candidates.length ? place : "tie"));
      const labels = options.map((option, place) => {
        const key = make("kbd", { ariaHidden: "true" }, (place + 1) % 10);
        return make("label", {}, make("input", { type: "radio", name: "choice" }), option, key);
      });
      group.replaceChildren(...labels);
      group.scrollTop = 0;
    },
    read: () => ({ choice: values[inputs().findIndex((input) => input.checked)] ?? null }),
    write: ({ choice }) => inputs().forEach((input, place) => (input.checked = values[place] === choice)),
    showErrors({ choice: reasons = [] }) {
      showError(reasons.join(" "));
      if (reasons.length > 0) focus();
      return reasons.length > 0;
    },
    focus,
  };
}

function mountRating(form, { goOn }) {
  // A question has taken the digit. Going on from it leaves one key for each question.
  form.addEventListener("keydown", (event) => {
    const chosen = document.activeElement;
    if (!event.defaultPrevented || !chosen.matches("[type=radio]:checked")) return;
    const key = chosen.closest(".scale") ? chosen.value : chosen.parentElement.querySelector("kbd")?.textContent;
    if (key === digitOf(event)) goOn();
  });
  // After a press on the picture, a digit or Enter leads back to the questions.
  document.addEventListener("keydown", (event) => {
    if (form.hidden || !isPlain(event) || event.target.closest("dialog, #questions, button, a")) return;
    if (!digitOf(event) && event.key !== "Enter") return;
    event.preventDefault();
    if (!goOn() && event.key === "Enter") form.requestSubmit();
  });
  return { list: ({ side, candidates }) => element("rated").replaceChildren(make("span", {}, side, ...candidates)) };
}

export function mount(form, services) {
  const picture = mountMarkedPicture(form, services.loadMedia);
  const [soFar, group] = [element("so-far"), element("candidates")];
  const { list, ...controls } = group ? mountChoice(form, group, services) : mountRating(form, services);
  const showLatest = () => (soFar.scrollTop = soFar.scrollHeight);
  let video = null;
  new ResizeObserver(showLatest).observe(soFar);

  return {
    ...controls,
    async show(item) {
      const isVideo = item.has_media && item.scene?.pictures === "video";
      if (isVideo) video ??= (await import("./video.js")).mountVideo(form, services.api, words);
      await picture.show(isVideo ? {} : item);
      video?.show(isVideo ? item : null);
      form.classList.toggle("text-only", !item.has_media);
      form.classList.toggle("unmarked", !item.has_media || !item.eye);
      element("picture").alt = element("picture").dataset[item.eye ? "marked" : "unmarked"];
      const lines = linesOf(item);
      soFar.firstElementChild.replaceChildren(...lines.turns);
      soFar.hidden = item.judged === "utterance";
      // Once it has grown it stays so, so that the candidates do not move from one item to the next.
      if (item.judged === "turn" || item.history.length > 0) soFar.classList.add("long");
      list(lines);
      showLatest();
    },
    lacksPicture: () => picture.lacksPicture() || Boolean(video?.isLoading()),
  };
}
