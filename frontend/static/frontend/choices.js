// The controls of choice and scale questions.

function buttons({ type, field, choices, multiple }, { changed }) {
  const inputs = [...field.querySelectorAll("input")];
  const values = type === "scale" ? inputs.map((input) => Number(input.value)) : choices;
  const chosen = () => values.filter((value, place) => inputs[place].checked);

  field.addEventListener("change", changed);
  field.addEventListener("keydown", (event) => {
    // By its place, since some keyboards have other signs or other digits there.
    const digit = event.key.length === 1 && /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1];
    if (!digit || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const input = inputs[type === "scale" ? values.indexOf(Number(digit)) : digit - 1];
    input?.focus();
    input?.click();
  });

  return {
    read: () => (multiple && chosen().length > 0 ? chosen() : (chosen()[0] ?? null)),
    write: (value) => inputs.forEach((input, place) => (input.checked = [value].flat().includes(values[place]))),
    isEmpty: () => chosen().length === 0,
  };
}

function slider({ card, field }, { changed }) {
  const range = card.querySelector("[type=range]");
  const follow = () => (range.value = field.value);
  const isEmpty = () => field.value === "" && !field.validity.badInput;

  field.addEventListener("input", () => {
    follow();
    changed();
  });
  // A press on the thumb where it starts changes no value, but is an answer.
  for (const type of ["input", "pointerup"]) {
    range.addEventListener(type, () => {
      field.value = range.value;
      changed();
    });
  }

  return {
    read() {
      // What is no number is sent as text, so that it is refused and not taken for no answer.
      if (field.validity.badInput) return "?";
      return isEmpty() ? null : field.valueAsNumber;
    },
    write(value) {
      field.value = Number.isFinite(value) ? value : "";
      follow();
    },
    refresh: () => range.classList.toggle("unset", isEmpty()),
    isEmpty,
  };
}

export const control = (question, services) => (question.field.type === "number" ? slider : buttons)(question, services);
