// The bar that acts on ticked cards, in the grid of answers and in the gallery.

const form = document.getElementById("bulk");
const boxes = [...document.querySelectorAll("input[form=bulk]:enabled")];
let lastClicked = null;

function showCount() {
  const all = form.elements.everything.checked;
  const count = boxes.filter((box) => box.checked).length;
  document.getElementById("ticked").textContent = all ? `All ${form.dataset.found}` : `${count} ticked`;
  form.querySelector(".verdicts").hidden = !all && !count;
}

// Shift ticks everything since the last box, as in a mail program.
function tickRange({ target, shiftKey }) {
  const [first, last] = [boxes.indexOf(lastClicked), boxes.indexOf(target)].sort((a, b) => a - b);
  if (shiftKey && lastClicked) for (const box of boxes.slice(first, last + 1)) box.checked = target.checked;
  lastClicked = target;
}

if (form) {
  for (const box of boxes) box.addEventListener("click", tickRange);
  // On the window, so that it runs after the console's own "tick all".
  addEventListener("change", showCount);
  addEventListener("pageshow", showCount);
  showCount();
}
