// Blocks pastes and counts leaving the tab, for the batches that ask for it.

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

  function refuseForeignText(event) {
    const text = (event.clipboardData ?? event.dataTransfer).getData("text/plain");
    if (!blocksPasting || !event.target.matches("textarea, input") || isOwn(text)) return;
    event.preventDefault();
    blocked += 1;
    onChange();
    // After a click, Chromium gives the focus back without a caret.
    dialog.onsubmit = () => (dialog.close(), event.target.blur(), event.target.focus());
    dialog.showModal();
  }
  // IMEs, dictation and autocomplete send neither event.
  for (const type of ["paste", "drop"]) form.addEventListener(type, refuseForeignText);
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
