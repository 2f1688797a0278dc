// The console works without this; it keeps pages with running jobs fresh and guards a few buttons.

import "./clicks.js";

const REFRESH_MS = 1000;
const RESEND_MS = 10_000;

// While anything on the page is marked data-live, its data-region parts are fetched again. Forms with fields stay
// outside those parts, so that typing is never lost.
async function refreshWhileLive() {
  while (document.querySelector("[data-live]")) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (document.hidden) continue;
    const response = await fetch(location.href).catch(() => null);
    if (response?.redirected) return location.reload();
    if (!response?.ok) continue;
    const fresh = new DOMParser().parseFromString(await response.text().catch(() => ""), "text/html");
    for (const region of document.querySelectorAll("[data-region]")) update(region, fresh.getElementById(region.id));
  }
}

// In place where the shape is the same, so that a Cancel button keeps its focus and cannot vanish under a click.
function update(node, fresh) {
  if (!fresh || node.isEqualNode(fresh)) return;
  if (node.localName === "details" && fresh.localName === "details") fresh.open = node.open;
  const sameShell = node.cloneNode().isEqualNode(fresh.cloneNode());
  // What is inside a custom element is its own script's, and differs from the server's on purpose.
  if (sameShell && customElements.get(node.localName)) return;
  if (!sameShell || node.childNodes.length !== fresh.childNodes.length) return node.replaceWith(fresh);
  const replacements = [...fresh.childNodes];
  [...node.childNodes].forEach((child, index) => update(child, replacements[index]));
}

// A second press would do the write again, and lose the first one's reply, which may hold links that are shown once.
let sentAt = -Infinity;
addEventListener("pageshow", () => (sentAt = -Infinity));

document.addEventListener("submit", (event) => {
  const { confirm: question, busy } = event.submitter?.dataset ?? {};
  const leavesPage = event.target.method === "post" && !event.target.target;
  if (leavesPage && performance.now() - sentAt < RESEND_MS) return event.preventDefault();
  if (question && !confirm(question)) return event.preventDefault();
  if (leavesPage && !event.defaultPrevented) sentAt = performance.now();
  if (busy) event.submitter.textContent = busy;
});

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.tickAll) return;
  for (const box of document.getElementsByName(target.dataset.tickAll)) box.checked = target.checked;
});

// A button that acts on a preview must not seem to act on choices made since.
document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches("[data-chooses-preview]")) return;
  for (const button of document.querySelectorAll("[data-acts-on-preview]")) {
    Object.assign(button, { disabled: true, textContent: "Preview your changes first" });
  }
});

// Made here from the page, because the server keeps no copy of the links to make it from.
document.getElementById("save-secrets")?.addEventListener("click", () => {
  const quoted = ({ textContent }) => `"${textContent.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const rows = [...document.querySelectorAll("tbody tr")].map((row) => [...row.cells].map(quoted).join(","));
  const file = new Blob(["\ufeff", ["name,link", ...rows, ""].join("\r\n")], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "links.csv" }).click();
});

// A page that asks first is the reply to a POST. Back and Reload should lead to where the action began, not resend it.
const began = document.getElementById("confirm")?.elements.back.value;
if (began) history.replaceState(null, "", began);

refreshWhileLive();
