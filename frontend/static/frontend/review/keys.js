// A key presses the control that names it in data-key, so that keyboard, mouse and touch share one path.
export function pressControlsByKey(otherKeys = {}) {
  document.addEventListener("keydown", (event) => {
    const { target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    if (target.matches("input:not([type=checkbox]), select, textarea")) return;
    // An input method that is still on would hide the letter, but not which key it was.
    const pressed = event.key === "Process" ? event.code.replace(/^(Key|Digit)/, "") : event.key;
    const key = pressed.toLowerCase();
    if (key === "enter" && target.matches("a, button, summary")) return;
    const control = [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key);
    if (!control && !Object.hasOwn(otherKeys, key)) return;
    event.preventDefault();
    if (control) control.click();
    else otherKeys[key]();
  });
}
