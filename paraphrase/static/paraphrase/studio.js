// Ties a list of turns to its scene, for the writer and for the reviewer alike.

import { nameOf } from "./boxes.js";
import { markedText } from "./marks.js";
import { mountScene, tintsOf } from "./scene.js";

// `otherKeys` are pressed with Alt, like the studio's own, and are given the current row.
export function mountStudio(root, { onMove = () => {}, otherKeys = {} }) {
  const list = root.querySelector(".turns");
  const stage = root.querySelector(".studio-scene");
  const scene = mountScene(stage, { onChoose: (number) => choose(number, true), onLoaded: offerLookingBack });
  let [item, current, lit] = [null, 0, null];

  const rows = () => [...list.children];
  const objectsHere = () => [...tintsOf(item.turns[current]).keys()];
  const objectAt = (target) => Number(target.closest("[data-object]")?.dataset.object ?? NaN);

  function choose(number, takesFocus = false) {
    const row = rows()[number];
    if (!row) return;
    current = number;
    rows().forEach((one) => (one.ariaCurrent = one === row));
    scene.showTurn(number);
    light(null);
    if (takesFocus) (row.querySelector("textarea") ?? row).focus({ preventScroll: true });
    if (takesFocus) row.scrollIntoView({ block: "nearest" });
    onMove();
  }

  function light(object) {
    lit = object;
    for (const one of root.querySelectorAll("[data-object]")) one.classList.toggle("lit", Number(one.dataset.object) === object);
    if (object !== null) scene.showCard(object);
  }

  function chip(object, tint, className, text) {
    const button = Object.assign(document.createElement("button"), { type: "button", tabIndex: -1, className, textContent: text });
    Object.assign(button.dataset, { object, tint });
    return button;
  }

  function fillTemplate(row, turn) {
    const tints = tintsOf(turn);
    const spoken = turn.mentions.filter(({ span }) => span);
    const marks = [
      ...spoken.map(({ span, object }) => ({ span, object, tint: tints.get(object), className: "mention" })),
      ...turn.keep.map(({ span }) => ({ span, className: "keep" })),
      ...(turn.removed ?? []).map((span) => ({ span, className: "removed" })),
    ];
    row.querySelector(".template").replaceChildren(...markedText(turn.text, marks));
    // Objects that no words of their own stand for: "those two" can light only one.
    const marked = new Set([...row.querySelectorAll(".mention")].map((one) => Number(one.dataset.object)));
    const others = [...tints].filter(([object]) => !marked.has(object));
    row.querySelector(".chips").replaceChildren(...others.map(([one, tint]) => chip(one, tint, "mention", nameOf(item.products[one], one))));
  }

  function offerLookingBack() {
    rows().forEach((row, number) => {
      row.querySelectorAll(".where").forEach((old) => old.remove());
      for (const [object, tint] of tintsOf(item.turns[number])) {
        const label = stage.dataset.whereLabel.replace("{name}", () => nameOf(item.products[object], object));
        if (scene.isElsewhere(object, number)) row.querySelector(".chips").append(chip(object, tint, "where", label));
      }
    });
  }

  function follow({ target, type }) {
    const number = rows().indexOf(target.closest(".turn"));
    if (number >= 0 && number !== current) choose(number);
    if (type !== "click" || number < 0) return;
    if (!Number.isNaN(objectAt(target))) {
      scene.showWhere(objectAt(target));
      light(objectAt(target));
    } else if (!target.closest("button, input, label, textarea, summary") && getSelection().isCollapsed) choose(number, true);
  }

  const keys = {
    ArrowUp: () => choose(current - 1, true),
    ArrowDown: () => choose(current + 1, true),
    Comma: () => scene.step(-1),
    Period: () => scene.step(1),
    KeyP: scene.toggle,
    KeyM: () => light(objectsHere()[(objectsHere().indexOf(lit) + 1) % objectsHere().length] ?? null),
    KeyW() {
      const away = objectsHere().filter((object) => scene.isElsewhere(object, current));
      const object = away.includes(lit) ? lit : away[0];
      if (object !== undefined) (scene.showWhere(object), light(object));
    },
    ...otherKeys,
  };

  list.addEventListener("focusin", follow);
  list.addEventListener("click", follow);
  document.addEventListener("pointerover", ({ target }) => {
    const object = objectAt(target);
    if (item && (lit !== null || !Number.isNaN(object))) light(Number.isNaN(object) ? null : object);
  });
  document.addEventListener("keydown", (event) => {
    // By its place, since Option turns a letter into another sign. With Ctrl too, it is AltGr.
    if (!item || !event.altKey || event.ctrlKey || event.metaKey || !Object.hasOwn(keys, event.code)) return;
    event.preventDefault();
    keys[event.code](rows()[current]);
  });

  return {
    // The rows must be in the list. The pictures arrive later, and typing need not wait for them.
    show(shown, openFile) {
      [item, current] = [shown, 0];
      rows().forEach((row, number) => fillTemplate(row, item.turns[number]));
      scene.load(item, openFile);
      rows()[0].ariaCurrent = true;
    },
    lacksPicture: scene.lacksPicture,
    choose,
    rows,
    current: () => current,
  };
}
