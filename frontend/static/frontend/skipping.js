// The Skip button, its question, and the offer to undo a skip or a flag.

// A press this soon after a skip brought up a new item was meant for the old one.
const SECOND_TAP_MS = 500;

const element = (id) => document.getElementById(id);

export function skipControls({ isBusy, haveText, skip, undo }) {
  const dialog = element("skip-dialog");
  const undoButtons = document.querySelectorAll(".undo");
  let undoable = null;
  let skippedAt = -Infinity;

  element("skip").addEventListener("click", () => {
    if (isBusy() || performance.now() - skippedAt < SECOND_TAP_MS) return;
    if (haveText()) dialog.showModal();
    else skipNow();
  });
  element("skip-cancel").addEventListener("click", () => dialog.close());
  element("skip-anyway").addEventListener("click", () => {
    dialog.close();
    skipNow();
  });
  for (const button of undoButtons) button.addEventListener("click", () => undo(undoable));

  async function skipNow() {
    if (await skip()) skippedAt = performance.now();
  }

  return {
    canUndo: () => undoable !== null,
    // Takes the lease that was given up, or null.
    offerUndo(lease) {
      undoable = lease;
      for (const button of undoButtons) button.hidden = lease === null;
    },
  };
}
