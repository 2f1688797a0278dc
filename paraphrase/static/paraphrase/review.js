// A dialog in the console, with a paraphrase of it if there is one.

import { markedText } from "./marks.js";
import { mountStudio } from "./studio.js";

const root = document.querySelector(".studio-review");
const item = JSON.parse(document.getElementById("dialog").textContent);
const press = (verdict) => () => root.querySelector(`button[value=${verdict}]`)?.click();
const studio = mountStudio(root, { otherKeys: { KeyA: press("accept"), KeyR: press("return") } });

async function openFile(name, options) {
  const response = await fetch(`/api/v1/items/${item.id}/files/${name}`, options).catch(() => null);
  return response?.ok ? response : null;
}

studio.show(item, openFile);
studio.rows().forEach((row, number) => {
  const written = row.querySelector(".written");
  const marks = (item.turns[number].added ?? []).map((span) => ({ span, className: "added" }));
  written?.replaceChildren(...markedText(item.turns[number].written, marks));
});
studio.choose(0);
