// Adds to the typing counts what only some batches ask for: blocking pastes, and counting how often the page is left.

const spaced = (text) => text.replace(/\s+/g, " ").trim();
const countOf = (value) => (Number.isInteger(value) && value >= 0 && value < 1e9 ? value : 0);

export function addEvidence(typing, form, { blocksPasting, countsLeaves }, onChange) {
  const dialog = document.getElementById("paste-dialog");
  let [leaves, blocked, isAway, taken] = [0, 0, false, ""];

  for (const type of ["copy", "cut", "dragstart"]) {
    form.addEventListener(type, ({ target: { value, selectionStart, selectionEnd } }) => {
      if (typeof selectionStart === "number") taken = value.slice(selectionStart, selectionEnd);
    });
  }
  const isOwn = (text) =>
    [taken, ...[...form.querySelectorAll("textarea")].map((box) => box.value)].some((own) => spaced(own).includes(spaced(text)));

  // IMEs, dictation and autocomplete edit under other input types.
  form.addEventListener("beforeinput", (event) => {
    if (!blocksPasting || !/^insertFrom(Paste|Drop)/.test(event.inputType)) return;
    if (isOwn(event.data ?? event.dataTransfer?.getData("text/plain") ?? "")) return;
    event.preventDefault();
    blocked += 1;
    onChange();
    dialog.showModal();
  });
  // Some assistive tools type through the clipboard, and no page can tell that from a paste.
  document.getElementById("paste-allow")?.addEventListener("click", () => (blocksPasting = false));

  // It counts on coming back, so that a reload is not a leave.
  function notePresence() {
    const wasAway = isAway;
    isAway = document.hidden || !document.hasFocus();
    if (!countsLeaves || !wasAway || isAway) return;
    leaves += 1;
    onChange();
  }
  for (const type of ["blur", "focus", "visibilitychange"]) addEventListener(type, notePresence);

  return {
    read: () => ({ ...typing.read(), tab_leaves: countsLeaves ? leaves : null, pastes_blocked: blocksPasting ? blocked : null }),
    startFrom(saved) {
      typing.startFrom(saved);
      [leaves, blocked, isAway] = [countOf(saved?.tab_leaves), countOf(saved?.pastes_blocked), false];
      // Pasting was allowed when this draft was written.
      if (saved?.pastes_blocked === null && saved.pasted > 0) blocksPasting = false;
    },
  };
}
