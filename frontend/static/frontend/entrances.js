// In another site's frame the browser may hide our cookie, and a returning worker would look like a stranger.
if (window.top !== window.self) document.getElementById("framed")?.removeAttribute("hidden");

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy) return;
  const source = document.getElementById(target.dataset.copy);
  getSelection().selectAllChildren(source);
  // The clipboard's own interface is missing over plain HTTP, and refused in frames.
  const written = await navigator.clipboard?.writeText(source.textContent).then(() => true, () => false);
  if (written || document.execCommand("copy")) target.textContent = target.dataset.done;
});
