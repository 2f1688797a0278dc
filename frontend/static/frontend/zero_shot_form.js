// The form of a zero-shot run: it shows the fields that the task uses, and the default prompt until that is edited.

const form = document.getElementById("zero-shot");
const rules = JSON.parse(document.getElementById("rules").textContent);
const defaults = new Set(Object.values(rules).flatMap(({ prompts }) => Object.values(prompts).map((one) => one.default)));

function follow() {
  const { hidden, prompts } = rules[`${form.elements.task.value} ${form.elements.mode.value}`];
  for (const field of form.querySelectorAll("[data-field]")) field.hidden = hidden.includes(field.dataset.field);
  for (const [name, prompt] of Object.entries(prompts)) {
    const box = form.elements[name];
    if (!box.value.trim() || defaults.has(box.value)) box.value = prompt.default;
    const placeholders = prompt.placeholders.map((one) => `{${one}}`).join(", ");
    document.getElementById(`${box.id}_helptext`).textContent = `It can hold ${placeholders}. Empty it for the default.`;
  }
}

form.addEventListener("change", ({ target }) => {
  if (["task", "mode"].includes(target.name) || !target.value.trim()) follow();
});
form.elements.endpoint.addEventListener("change", ({ target }) => {
  const usual = JSON.parse(target.dataset.models);
  const { model } = form.elements;
  if (["", ...Object.values(usual)].includes(model.value)) model.value = usual[target.value];
});
// On going Back, the browser restores the fields only after scripts have run.
addEventListener("pageshow", follow);
follow();
