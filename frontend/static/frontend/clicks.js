// The second half of a double click would press whatever the first half put under the pointer: the next item's Skip,
// or a new job's Cancel.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
