// The utterance and response tasks: a scene, and one or two text boxes.

import { mountMarkedPicture } from "./marked_picture.js";

// Safari sends the Enter that confirms a conversion after the composition has ended, marked only by this key code.
const IME_KEY_CODE = 229;

export function mount(form, { loadMedia, onChange }) {
  const scene = mountMarkedPicture(form, loadMedia);
  const boxes = [...form.querySelectorAll("textarea")];

  const toggleOf = (box) => form.querySelector(`[aria-controls=${box.id}]`);
  const isDeclined = (box) => toggleOf(box)?.ariaPressed === "true";
  const isUnanswered = (box) => !isDeclined(box) && box.value.trim() === "";

  function decline(box, declined) {
    const toggle = toggleOf(box);
    if (!toggle) return;
    toggle.ariaPressed = String(declined);
    box.classList.toggle("declined", declined);
    box.placeholder = declined ? toggle.dataset.placeholder : "";
  }

  function showError(box, message) {
    form.querySelector(`#${box.id}-error`).textContent = message;
    box.ariaInvalid = String(message !== "");
  }

  for (const box of boxes) {
    box.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === IME_KEY_CODE) return;
      event.preventDefault();
      if (event.repeat) return;
      const next = boxes.find((other) => other !== box && isUnanswered(other));
      if (next && !isUnanswered(box)) next.focus();
      else form.requestSubmit();
    });
    box.addEventListener("input", () => {
      decline(box, false);
      showError(box, "");
      onChange();
    });
    toggleOf(box)?.addEventListener("click", () => {
      const declined = !isDeclined(box);
      // What was typed stays in the box, struck out.
      decline(box, declined);
      showError(box, "");
      onChange();
      ((declined && boxes.find(isUnanswered)) || box).focus();
    });
  }

  return {
    async show(item) {
      await scene.show(item);
      const utterance = form.querySelector("#utterance");
      if (utterance) utterance.textContent = item.utterance;
    },
    read: () => Object.fromEntries(boxes.map((box) => [box.name, isDeclined(box) ? null : box.value])),
    readExtras: () => ({ struck_out: Object.fromEntries(boxes.filter(isDeclined).map((box) => [box.name, box.value])) }),
    write(values) {
      for (const box of boxes) {
        box.value = values[box.name] ?? values.struck_out?.[box.name] ?? "";
        decline(box, values[box.name] === null);
      }
    },
    // Returns whether any reason belonged to a box.
    showErrors(reasons) {
      for (const box of boxes) showError(box, (reasons[box.name] ?? []).join(" "));
      const first = boxes.find((box) => reasons[box.name]);
      first?.focus();
      return Boolean(first);
    },
    lacksPicture: scene.lacksPicture,
    focus: () => (boxes.find(isUnanswered) ?? boxes[0]).focus({ preventScroll: true }),
  };
}
