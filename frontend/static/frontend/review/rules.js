// "Make a rule" takes the selected part of its text, if a part is selected.
document.addEventListener("submit", ({ target, submitter }) => {
  if (target.id !== "rule") return;
  const selection = getSelection();
  const text = submitter.closest(".said").querySelector(".text");
  const isWithin = text.contains(selection.anchorNode) && text.contains(selection.focusNode);
  target.elements.part.value = isWithin ? selection.toString() : "";
});
