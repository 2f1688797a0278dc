// The batch's questions: which of them are shown, their errors, and the way from one to the next.
// Each has a control with `read`, `write` and `isEmpty`. Those for other types than text are loaded only if needed.

const MODULES = { choice: "./choices.js", scale: "./choices.js", point: "./marking.js", box: "./marking.js" };
// Safari sends the Enter that confirms a conversion after the composition has ended, marked only by this key code.
const IME_KEY_CODE = 229;

// A question may be called "constructor".
const own = (values, name) => (Object.hasOwn(values ?? {}, name) ? values[name] : undefined);
const byName = (questions, valueOf) => Object.fromEntries(questions.map((question) => [question.name, valueOf(question)]));

function textControl({ card, field }, { changed, goOn }) {
  const toggle = card.querySelector(".no-response");
  const isDeclined = () => toggle?.ariaPressed === "true";

  function decline(declined) {
    if (!toggle) return;
    toggle.ariaPressed = String(declined);
    field.classList.toggle("declined", declined);
    field.placeholder = declined ? toggle.dataset.placeholder : "";
  }

  field.addEventListener("input", () => {
    decline(false);
    changed();
  });
  toggle?.addEventListener("click", () => {
    // What was typed stays in the box, struck out.
    decline(!isDeclined());
    changed();
    if (!isDeclined() || !goOn()) field.focus();
  });

  return {
    read: () => (isDeclined() ? null : field.value),
    write(value, struckOut) {
      field.value = value ?? struckOut ?? "";
      decline(value === null);
    },
    isEmpty: () => !isDeclined() && field.value.trim() === "",
    isDeclined,
  };
}

export async function mountQuestions(form, definitions, onChange) {
  const element = (id) => document.getElementById(id);
  const pane = element("questions");
  const questions = definitions.map((one) => ({ ...one, card: element(`${one.id}-question`), field: element(one.id) }));
  const shown = () => questions.filter((question) => question.isShown);
  const unanswered = () => shown().filter((question) => question.control.isEmpty());
  let item = null;

  const modules = await Promise.all(questions.map(({ type }) => type in MODULES && import(MODULES[type])));
  for (const [place, question] of questions.entries()) {
    const services = { changed: () => changed(question), goOn: () => goOn(question) };
    question.control = (modules[place].control ?? textControl)(question, services);
    question.card.addEventListener("keydown", (event) => onKey(question, event));
    question.card.querySelector(".clear")?.addEventListener("click", () => {
      question.control.write(null);
      changed(question);
      focus(question);
    });
  }

  // Returns the questions that have just appeared.
  function applyConditions() {
    const before = shown();
    for (const question of questions) {
      const deciding = questions.find(({ name }) => name === question.shown_if?.question);
      const isChosen = !deciding || (deciding.isShown && [deciding.control.read()].flat().includes(question.shown_if.choice));
      question.isShown = isChosen && (item.has_media || !question.control.needsPicture);
      question.card.classList.toggle("not-asked", !question.isShown);
      if (!question.isShown) showError(question, "");
    }
    for (const { control } of questions) control.refresh?.(item);
    return shown().filter((question) => !before.includes(question));
  }

  function changed(question) {
    showError(question, "");
    const notice = element("new-questions");
    const labels = applyConditions().map(({ id }) => `${notice.dataset.phrase} ${element(`${id}-label`).innerText}`);
    notice.textContent = labels.join(" ");
    hintAtMore();
    onChange();
  }

  function hintAtMore() {
    const last = shown().at(-1)?.field.getBoundingClientRect();
    if (last) form.classList.toggle("has-more", last.bottom > pane.parentElement.getBoundingClientRect().bottom + 1);
  }

  function showError({ id, field }, message) {
    element(`${id}-error`).textContent = message;
    field.ariaInvalid = String(message !== "");
  }

  function focus({ card, field }) {
    (field.querySelector(":checked") ?? field.querySelector("input") ?? field).focus({ preventScroll: true });
    card.scrollIntoView({ block: "nearest" });
  }

  // Goes to the next unanswered question, or back to a required one. Returns whether there was any.
  function goOn(from) {
    const others = unanswered().filter((question) => question !== from);
    const next = others.find((one) => questions.indexOf(one) > questions.indexOf(from)) ?? others.find((one) => one.required);
    if (next) focus(next);
    return Boolean(next);
  }

  function onKey(question, event) {
    if (event.key !== "Enter" || event.isComposing || event.keyCode === IME_KEY_CODE || event.defaultPrevented) return;
    if (event.target.matches("button") || (event.shiftKey && event.target.matches("textarea"))) return;
    event.preventDefault();
    if (event.repeat) return;
    const isMissing = question.required && question.control.isEmpty();
    if (event.ctrlKey || event.metaKey || isMissing || !goOn(question)) form.requestSubmit();
  }

  form.addEventListener("scroll", hintAtMore, { capture: true });
  new ResizeObserver(hintAtMore).observe(pane);

  return {
    read: () => byName(questions, ({ isShown, control }) => (isShown ? control.read() : null)),
    // A draft also keeps what a slip of the finger has struck out or hidden.
    readExtras: () => ({
      struck_out: byName(questions.filter(({ control }) => control.isDeclined?.()), ({ field }) => field.value),
      _hidden: byName(questions.filter(({ isShown }) => !isShown), ({ control }) => control.read()),
    }),
    show(next, draft) {
      item = next;
      const values = { ...draft, ...draft._hidden };
      for (const { name, control } of questions) control.write(own(values, name), own(draft.struck_out, name));
      applyConditions();
      for (const part of [pane, pane.parentElement]) part.scrollTop = 0;
    },
    // Returns whether any reason belonged to a question.
    showErrors(reasons, takesFocus) {
      for (const question of shown()) showError(question, (own(reasons, question.name) ?? []).join(" "));
      const first = shown().find(({ name }) => own(reasons, name));
      if (first && takesFocus) focus(first);
      return Boolean(first);
    },
    anyAnswered: () => shown().some(({ type, control }) => type !== "text" && !control.isEmpty()),
    goOn: () => goOn(null),
    focus: () => goOn(null) || (shown().length > 0 && focus(shown()[0])),
  };
}
