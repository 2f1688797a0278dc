// The dialog in which a worker says why an item is unusable.

// `send` takes the reason, and resolves to a message if the report did not go through.
export function flagDialog(dialog, send) {
  const [reason, error] = [dialog.querySelector("#flag-reason"), dialog.querySelector("#flag-error")];

  for (const usual of dialog.querySelectorAll(".usual-reasons button")) {
    usual.addEventListener("click", () => {
      reason.value = usual.textContent;
      dialog.querySelector(".primary").focus();
    });
  }
  dialog.querySelector("#flag-cancel").addEventListener("click", () => dialog.close());
  // Safari lets the Enter that confirms a conversion through, marked only by this key code.
  reason.addEventListener("keydown", (event) => event.key === "Enter" && event.keyCode === 229 && event.preventDefault());
  dialog.addEventListener("submit", async (event) => {
    event.preventDefault();
    error.textContent = (await send(reason.value)) ?? "";
  });

  return {
    open(hasText) {
      error.textContent = "";
      dialog.querySelector("#flag-loss").hidden = !hasText;
      dialog.showModal();
      // A phone's keyboard would cover the usual reasons.
      if (!matchMedia("(pointer: coarse)").matches) reason.focus();
    },
    // For a new item. Until then the reason outlasts a slip of the Escape key.
    reset() {
      dialog.close();
      reason.value = "";
    },
  };
}
