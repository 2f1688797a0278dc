// The gaze task: two points on a picture, placed by mouse, finger or keyboard.

import { ARROWS, REACH, SAME_SPOT, locate, nudged, withinPicture } from "../frontend/picture_points.js";
import { mountMarkedPicture } from "./marked_picture.js";

const asPoint = (saved) => (saved?.length === 2 && saved.every?.(Number.isFinite) ? withinPicture(saved) : null);

export function mount(form, { loadMedia, onChange, onDone }) {
  const scene = mountMarkedPicture(form, loadMedia);
  const stage = form.querySelector(".marking");
  const button = (name) => form.querySelector(`button[name=${name}]`);
  const prompt = form.querySelector("#prompt");
  const error = form.querySelector("#point-error");
  let item = null;
  let marks = { eye: null, gaze: null, outside: false };
  // The point that the next press or arrow key places.
  let active = "eye";
  let drag = null;

  const missing = () => (!marks.eye ? "eye" : !marks.gaze && !marks.outside ? "gaze" : null);
  const canMark = () => form.ariaBusy !== "true" && !form.querySelector("#picture").hidden;
  const focus = () => stage.focus({ preventScroll: true });

  function draw() {
    scene.mark({ eye: marks.eye, gaze: marks.gaze });
    for (const name of ["eye", "gaze"]) {
      button(name).ariaPressed = String(name === active);
      button(name).classList.toggle("placed", marks[name] !== null);
    }
    button("outside").ariaPressed = String(marks.outside);
    const text = prompt.dataset[missing() ? active : "done"];
    if (prompt.textContent !== text) prompt.textContent = text;
  }

  function change(changes) {
    marks = { ...marks, ...changes };
    error.textContent = "";
    draw();
    onChange();
  }

  const place = (point) => change({ [active]: withinPicture(point), outside: marks.outside && active === "eye" });

  function choose(name) {
    if (name === "outside") {
      active = marks.outside && marks.eye ? "gaze" : "eye";
      change({ gaze: null, outside: !marks.outside });
    } else {
      // A line needs its start.
      active = marks.eye ? name : "eye";
      draw();
    }
    focus();
  }

  // The picture goes on to any point or box that the batch asks for.
  const handOver = () => missing() || stage.dispatchEvent(new Event("marked"));

  stage.addEventListener("pointerdown", (event) => {
    if (!event.isPrimary) return abandonDrag();
    if (event.button !== 0 || !canMark()) return;
    const { point, pixelsTo } = locate(stage, item, event);
    if (pixelsTo(withinPicture(point)) > REACH) return;
    drag = { marks, active, wasMissing: missing() };
    const nearest = pixelsTo(marks.eye) < pixelsTo(marks.gaze) ? "eye" : "gaze";
    // Until both are placed, a press near the eyes is the target: people look at what they hold. A double click is not.
    if (pixelsTo(marks[nearest]) <= (missing() ? SAME_SPOT : REACH)) active = nearest;
    stage.setPointerCapture(event.pointerId);
    place(point);
  });
  stage.addEventListener("pointermove", (event) => drag && event.isPrimary && place(locate(stage, item, event).point));
  stage.addEventListener("pointerup", () => {
    if (!drag) return;
    const { wasMissing } = drag;
    drag = null;
    active = missing() ?? active;
    draw();
    if (wasMissing) handOver();
  });
  stage.addEventListener("pointercancel", abandonDrag);

  // The finger was the first of two that zoom.
  function abandonDrag() {
    if (!drag) return;
    active = drag.active;
    change(drag.marks);
    drag = null;
  }

  stage.addEventListener("keydown", (event) => {
    if (event.target !== stage || event.ctrlKey || event.metaKey || event.altKey || !canMark()) return;
    const chosen = { 1: "eye", 2: "gaze", 0: "outside" }[event.key];
    if (event.key in ARROWS) place(nudged(marks[active] ?? marks.eye ?? [0.5, 0.5], item, event));
    else if (!chosen && event.key !== "Enter") return;
    else if (event.repeat) return event.preventDefault();
    else if (chosen) choose(chosen);
    else if (active === "eye" && missing() === "gaze") choose("gaze");
    else if (missing()) form.requestSubmit();
    else onDone();
    event.preventDefault();
  });

  for (const name of ["eye", "gaze", "outside"]) button(name).addEventListener("click", () => canMark() && choose(name));
  button("outside").addEventListener("click", handOver);

  return {
    async show(next) {
      await scene.show({ ...next });
      item = next;
    },
    read: () => ({ eye: marks.eye, gaze: marks.gaze, ...(marks.outside && { outside: true }) }),
    write(values) {
      const [eye, gaze] = [asPoint(values.eye), asPoint(values.gaze)];
      marks = { eye, gaze: eye && gaze, outside: values.outside === true && !gaze };
      active = missing() ?? (marks.outside ? "eye" : "gaze");
      drag = null;
      draw();
    },
    // Returns whether any reason belonged to a point.
    showErrors(reasons) {
      const first = ["eye", "gaze"].find((name) => reasons[name]);
      error.textContent = first ? reasons[first].join(" ") : "";
      if (first) choose(first);
      return Boolean(first);
    },
    lacksPicture: scene.lacksPicture,
    focus,
  };
}
