// The onboarding editor: adds cards, and picks an item's picture. Without it, each save offers one more empty card.

const dialog = document.getElementById("pictures");
const choices = document.getElementById("picture-choices");
let choosingFor = null;

function addCard(section) {
  const total = section.querySelector("[name$=-TOTAL_FORMS]");
  const template = section.querySelector("template");
  template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll("__prefix__", total.value++));
  template.previousElementSibling.querySelector("textarea").focus();
}

async function showChoices(query) {
  const response = await fetch(dialog.dataset.source + query).catch(() => null);
  if (response?.ok && !response.redirected) choices.innerHTML = await response.text();
  else choices.textContent = "The pictures could not be loaded. Close this and try again, or type an item's number.";
}

document.querySelector(".editor").addEventListener("click", ({ target }) => {
  if (target.matches("[data-add]")) addCard(target.closest("[data-entries]"));
  if (!target.matches("[data-choose-picture]")) return;
  choosingFor = target.closest(".entry");
  dialog.showModal();
  if (!choices.children.length) showChoices("");
});

// The picture shown is no longer that of the number.
document.querySelector(".editor").addEventListener("input", ({ target }) => {
  if (target.name.endsWith("-item")) target.closest(".entry").querySelector(".preview").replaceChildren();
});

choices.addEventListener("click", (event) => {
  event.preventDefault();
  const [card, link] = [event.target.closest("[data-item]"), event.target.closest("a")];
  if (!card) return link && showChoices(link.search);
  choosingFor.querySelector("[name$=-item]").value = card.dataset.item;
  choosingFor.querySelector(".preview").replaceWith(card.querySelector(".preview").cloneNode(true));
  dialog.close();
});
