// What the task's text boxes have in common, whatever the kind.

export function watchFields(form, isBusy) {
  const boxes = () => [...form.querySelectorAll("textarea")];
  let refused = null;

  // In script, since most phones in use lack CSS's field-sizing.
  function fit(some) {
    for (const box of some) box.style.height = "";
    const heights = some.map((box) => box.scrollHeight > box.clientHeight && box.scrollHeight + box.offsetHeight - box.clientHeight);
    some.forEach((box, place) => (box.style.height = heights[place] ? `${heights[place]}px` : ""));
  }

  // What is typed while an answer is on its way would be wiped by the next item, or run on into it.
  form.addEventListener("beforeinput", (event) => {
    refused = null;
    if (!isBusy()) return;
    event.preventDefault();
    if (!event.cancelable) refused = { field: event.target, value: event.target.value };
  });
  // An IME's edit cannot be cancelled, so it is taken back before anything sees it. Making the box read-only would
  // close a phone's keyboard.
  document.addEventListener(
    "input",
    (event) => {
      if (refused?.field !== event.target) return;
      event.stopPropagation();
      event.target.value = refused.value;
      refused = null;
    },
    { capture: true },
  );
  form.addEventListener("input", ({ target }) => target.matches("textarea") && fit([target]));
  addEventListener("resize", () => fit(boxes()));

  return {
    haveText: () => boxes().some((box) => box.value.trim() !== ""),
    fit: () => fit(boxes()),
  };
}
