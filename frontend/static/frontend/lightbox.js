// Shows a thumbnail at full size with its marks, without leaving the page and what was chosen on it.

const dialog = document.getElementById("enlarged");

document.addEventListener("click", (event) => {
  const thumbnail = event.target.closest(".picture a.thumbnail[href]");
  if (!thumbnail) return;
  event.preventDefault();
  dialog.querySelector(".scene").replaceChildren(...thumbnail.cloneNode(true).children);
  dialog.showModal();
  // So that Back closes it.
  history.pushState({ enlarged: true }, "");
});

dialog.addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => history.state?.enlarged && history.back());
addEventListener("popstate", () => dialog.close());
