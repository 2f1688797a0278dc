// The utterance and response tasks: a scene, and the utterance if there is one. Their text boxes are questions.

import { mountMarkedPicture } from "./marked_picture.js";

const earlierTurns = document.getElementById("history") && (await import("./history.js"));

export function mount(form, { loadMedia }) {
  const scene = mountMarkedPicture(form, loadMedia);
  const utterance = form.querySelector("#utterance");

  return {
    async show(item) {
      await scene.show(item);
      form.classList.toggle("text-only", !item.has_media);
      form.classList.toggle("unmarked", !item.has_media || !item.eye);
      const picture = form.querySelector("#picture");
      picture.alt = picture.dataset[item.eye ? "marked" : "unmarked"];
      if (utterance) utterance.textContent = item.utterance;
      earlierTurns?.showHistory(form, item);
    },
    lacksPicture: scene.lacksPicture,
  };
}
