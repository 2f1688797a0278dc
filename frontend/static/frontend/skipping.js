// The Skip button, its question, and the offer to undo a skip or a flag.

// A press this soon after a skip brought up a new item was meant for the old one.
const SECOND_TAP_MS = 500;

const element = (id) => document.getElementById(id);

// Storage may be blocked, and then the offer lasts until the page is left.
function inSession(action) {
  try {
    return action(window.sessionStorage);
  } catch {
    return null;
  }
}

// The offer is kept under `key`, so that it outlasts a reload.
export function skipControls({ key, isBusy, haveText, skip, undo }) {
  const dialog = element("skip-dialog");
  const undoDialog = element("undo-dialog");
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
  for (const button of undoButtons) {
    button.addEventListener("click", () => {
      if (isBusy()) return;
      if (!element("task").hidden && haveText()) undoDialog.showModal();
      else undo(undoable);
    });
  }
  element("undo-cancel").addEventListener("click", () => undoDialog.close());
  element("undo-anyway").addEventListener("click", () => {
    undoDialog.close();
    undo(undoable);
  });

  async function skipNow() {
    if (await skip()) skippedAt = performance.now();
  }

  // Takes the lease that was given up, or null.
  function offerUndo(lease) {
    undoable = lease;
    inSession((storage) => storage.setItem(key, JSON.stringify(lease)));
    for (const button of undoButtons) button.hidden = lease === null;
  }

  offerUndo(inSession((storage) => JSON.parse(storage.getItem(key))));
  return { canUndo: () => undoable !== null, offerUndo };
}
