// The controls of point and box questions, which share the picture. A mark is a list of corners: one for a point, and
// two for a box. Each is [x, y] in fractions of the picture.

import { ARROWS, REACH, SAME_SPOT, locate, nudged, withinPicture } from "./picture_points.js";

// The side of a box that is begun by keyboard.
const FIRST_SIDE = 0.1;

const form = document.getElementById("task");
const stage = form.querySelector(".stage");
// The gaze task has marks of its own, which come first.
const hasOwnMarks = stage.matches(".marking");
const add = (parent, className) => parent.appendChild(Object.assign(document.createElement("div"), { className }));
const sheet = add(stage, "sheet");
const frame = add(sheet, "frame");
const marks = [];
let item = null;
// The mark that the next press on the picture places.
let active = null;
let drag = null;

const canMark = () => form.ariaBusy !== "true" && !form.querySelector("#picture").hidden;
const shown = () => marks.filter((mark) => mark.question.isShown);
const isPlaced = (mark) => mark.corners.length === mark.size;
const firstUnplaced = () => shown().find((mark) => !isPlaced(mark));
const percent = (part) => `${part * 100}%`;

function bounds({ corners }) {
  const [across, down] = [0, 1].map((axis) => corners.map((corner) => corner[axis]));
  return [Math.min(...across), Math.min(...down), Math.max(...across), Math.max(...down)];
}

function describe(mark) {
  const words = mark.state.dataset;
  if (mark.corners.length === 0) return mark === active ? words.empty : words.idle;
  const places = mark.corners.map(([x, y]) => words.point.replace("{x}", Math.round(x * 100)).replace("{y}", Math.round(y * 100)));
  return isPlaced(mark) ? `✓ ${places.join(" – ")}` : `${places[0]}. ${words.half}`;
}

function draw() {
  sheet.classList.toggle("in-use", active !== null);
  for (const mark of marks) {
    for (const part of [mark.shape, mark.question.field]) part.classList.toggle("active", mark === active);
    // Not while dragging, or a screen reader would read out every step.
    if (!drag && mark.state.textContent !== describe(mark)) mark.state.textContent = describe(mark);
    mark.shape.hidden = !mark.question.isShown || mark.corners.length === 0;
    if (mark.shape.hidden) continue;
    const [left, top, right, bottom] = bounds(mark);
    Object.assign(mark.shape.style, { left: percent(left), top: percent(top), width: percent(right - left), height: percent(bottom - top) });
    const [x, y] = mark.corners[mark.corner] ?? mark.corners[0];
    Object.assign(mark.handle.style, { left: x > left ? "100%" : 0, top: y > top ? "100%" : 0 });
  }
}

function activate(mark) {
  active = mark ?? null;
  draw();
}

function goTo({ question }) {
  question.field.focus({ preventScroll: true });
  question.card.scrollIntoView({ block: "nearest" });
}

function place(point) {
  active.corners = [...active.corners];
  active.corners[active.corner] = withinPicture(point);
  active.changed();
}

// Returns the nearest point, or corner of a box, with the corners that its mark has if that one is to move.
function nearestGrip(pixelsTo) {
  const grips = shown().filter(isPlaced).flatMap((mark) => {
    if (mark.size === 1) return [{ mark, corners: mark.corners }];
    const [left, top, right, bottom] = bounds(mark);
    const all = [[left, top], [right, top], [right, bottom], [left, bottom]];
    return all.map((corner, place) => ({ mark, corners: [all[(place + 2) % 4], corner] }));
  });
  const distance = (grip) => pixelsTo(grip.corners.at(-1));
  return grips.filter((grip) => distance(grip) <= REACH).sort((one, other) => distance(one) - distance(other))[0];
}

// The finger was the first of two that zoom.
function abandonDrag() {
  if (!drag) return;
  active.corners = drag.before;
  drag = null;
  active.changed();
}

function press(event) {
  if (!event.isPrimary) return abandonDrag();
  if (event.button !== 0 || !canMark()) return;
  const { point, pixelsTo } = locate(stage, item, event);
  if (pixelsTo(withinPicture(point)) > REACH) return;
  // Until its own mark is placed, a press near another is meant for it: two marks may well be on one thing.
  const grip = isPlaced(active) && nearestGrip(pixelsTo);
  if (grip) active = grip.mark;
  const startsBox = !grip && active.size === 2 && active.corners.length !== 1;
  drag = { before: active.corners, wasPlaced: isPlaced(active), startsBox };
  if (grip) active.corners = grip.corners;
  else if (startsBox) active.corners = [withinPicture(point)];
  active.corner = active.size - 1;
  sheet.setPointerCapture(event.pointerId);
  place(point);
}

function release(event) {
  if (!drag) return;
  const { wasPlaced } = drag;
  drag = null;
  // A press that did not move is a box's first corner, and the next press is its second.
  const isTap = active.size === 2 && locate(stage, item, event).pixelsTo(active.corners[0]) <= SAME_SPOT * 2;
  if (isTap) active.corners = active.corners.slice(0, 1);
  active.changed();
  // Only now: a phone's keyboard closes with it, and that moves the picture.
  goTo((!wasPlaced && isPlaced(active) && firstUnplaced()) || active);
}

const POINTER = {
  pointerdown: press,
  pointermove: (event) => drag && event.isPrimary && place(locate(stage, item, event).point),
  pointerup: release,
  pointercancel: abandonDrag,
  mousedown: (event) => event.preventDefault(),
};
for (const [type, action] of Object.entries(POINTER)) {
  sheet.addEventListener(type, (event) => {
    event.stopPropagation();
    action(event);
  });
}

function chooseCorner(mark, corner) {
  if (mark.corners.length === 0 || corner >= mark.size) return;
  mark.corner = corner;
  if (corner < mark.corners.length) return draw();
  place(mark.corners[0].map((part) => (part + FIRST_SIDE <= 1 ? part + FIRST_SIDE : part - FIRST_SIDE)));
}

function onKey(mark, event) {
  if (event.ctrlKey || event.metaKey || event.altKey || drag || !canMark()) return;
  const digit = /^(?:Digit|Numpad)([12])$/.exec(event.code)?.[1];
  if (event.key in ARROWS) {
    mark.corner = Math.max(Math.min(mark.corner, mark.corners.length - 1), 0);
    place(nudged(mark.corners[mark.corner] ?? [0.5, 0.5], item, event));
  } else if (digit) chooseCorner(mark, digit - 1);
  else if (event.key === "Enter" && mark.corners.length === 1 && mark.size === 2) chooseCorner(mark, 1);
  else return;
  event.preventDefault();
}

if (hasOwnMarks) {
  form.addEventListener("focusin", ({ target }) => target === stage && activate(null));
  stage.addEventListener("marked", () => firstUnplaced() && goTo(firstUnplaced()));
}

export function control(question, { changed }) {
  const { type, card, field } = question;
  const shape = add(frame, `shape ${type}`);
  const size = type === "box" ? 2 : 1;
  const mark = { question, changed, shape, size, handle: add(shape, "handle"), state: field.querySelector(".state"), corners: [], corner: 0 };
  const number = card.querySelector(".mark-number");
  if (number) shape.append(number.cloneNode(true));
  shape.ariaHidden = "true";
  marks.push(mark);

  field.addEventListener("focus", () => activate(mark));
  field.addEventListener("keydown", (event) => onKey(mark, event));
  card.querySelector("label").addEventListener("click", () => goTo(mark));

  return {
    needsPicture: true,
    // Half a box is sent without an area, so that it is refused and not taken for no answer.
    read: () => (mark.corners.length > 0 ? bounds(mark).slice(0, size * 2) : null),
    write(value) {
      const isValid = value?.length === size * 2 && value.every?.(Number.isFinite);
      const corners = isValid ? [value.slice(0, 2), value.slice(2)].slice(0, size).map(withinPicture) : [];
      mark.corners = String(corners[0]) === String(corners[1]) ? corners.slice(0, 1) : corners;
      mark.corner = size - 1;
      drag = null;
    },
    refresh(current) {
      if (current !== item || !active?.question.isShown) active = hasOwnMarks ? null : (firstUnplaced() ?? shown()[0] ?? null);
      else if (question.isShown && !mark.wasShown && !isPlaced(mark) && isPlaced(active)) active = mark;
      [item, mark.wasShown] = [current, question.isShown];
      frame.style.setProperty("--ratio", item.width / item.height);
      draw();
    },
    isEmpty: () => !isPlaced(mark),
  };
}
