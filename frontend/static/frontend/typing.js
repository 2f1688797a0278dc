// Counts the characters that are typed or pasted into any text field of a form. It looks only at how much each edit
// adds, never at keys, so an IME, a phone's keyboard, dictation and autocomplete all count as typing.

const PASTING = /^insertFrom(Paste|Drop|Yank)/;
const UNDOING = /^history/;

const isTextField = (target) => typeof target.selectionStart === "number";
// In code points, as the server measures text.
const length = (text) => [...text].length;

export function countTyping(form) {
  // Null while the fields hold text whose origin is not known.
  let counts = null;
  // How much of a field's text the coming edit will leave in place.
  const kept = new WeakMap();

  function onEach(type, action) {
    // While capturing, so that the counts are up to date when the kind's own listener saves the draft.
    form.addEventListener(type, (event) => isTextField(event.target) && action(event.target, event), { capture: true });
  }

  const keepAll = (field) => kept.set(field, length(field.value));
  const keepUnselected = (field) =>
    kept.set(field, length(field.value) - length(field.value.slice(field.selectionStart, field.selectionEnd)));

  // A browser's autofill sends no beforeinput.
  onEach("focusin", keepAll);
  // Each step of a composition rewrites all of it, so after its start only its growth counts.
  onEach("compositionstart", keepUnselected);
  onEach("beforeinput", (field, { inputType }) => {
    // A drop lands beside the selection.
    if (inputType === "insertFromDrop") keepAll(field);
    else if (!inputType.includes("Composition")) keepUnselected(field);
  });
  onEach("input", (field, { inputType = "", isTrusted }) => {
    // Safari takes a finished composition out, and then puts it in again.
    if (inputType === "deleteCompositionText") return;
    const added = length(field.value) - (kept.get(field) ?? 0);
    keepAll(field);
    if (counts === null || !isTrusted || added <= 0 || UNDOING.test(inputType)) return;
    counts[PASTING.test(inputType) ? "pasted" : "typed"] += added;
  });

  return {
    read: () => counts && { ...counts },
    // For a new item, or one that comes back with a draft.
    startFrom(saved) {
      const isCount = (value) => Number.isInteger(value) && value >= 0 && value < 1e9;
      counts = isCount(saved?.typed) && isCount(saved?.pasted) ? { typed: saved.typed, pasted: saved.pasted } : null;
      for (const field of form.elements) if (isTextField(field)) keepAll(field);
    },
  };
}
