// The bar's lease clock and progress count.

const LOW_SECONDS = 60;
const RECOUNT_MS = 30000;
const NEAR_THE_END = 10;

export function leaseClock(element, onTimeUp) {
  let deadline = null;

  function tick() {
    if (deadline === null) return;
    const seconds = Math.max(Math.ceil((deadline - Date.now()) / 1000), 0);
    element.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
    element.classList.toggle("low", seconds < LOW_SECONDS);
    if (seconds === 0) {
      deadline = null;
      onTimeUp();
    }
  }

  setInterval(tick, 500);
  return {
    start(seconds) {
      deadline = Date.now() + seconds * 1000;
      tick();
    },
    stop() {
      deadline = null;
      element.textContent = "";
    },
  };
}

export function progressMeter(label, bar, text, fetchProgress) {
  let done = 0;
  let left = null;
  let atLeast = false;
  let countedAt = 0;

  function draw() {
    const parts = [text.done.replace("{count}", done)];
    if (left !== null) parts.push(text.left.replace("{count}", atLeast ? `${left}+` : left));
    label.textContent = parts.join(" · ");
    bar.value = left === null ? 0 : done / (done + left || 1);
  }

  return async function update(answered, hasItem) {
    if (!hasItem) [left, atLeast, countedAt] = [0, false, 0];
    else if (left !== null && !atLeast) left = Math.max(left - (answered - done), 1);
    done = answered;
    draw();
    // Other workers take items too, but counting costs the server more than an answer does.
    if (!hasItem || (left > NEAR_THE_END && Date.now() - countedAt < RECOUNT_MS)) return;
    countedAt = Date.now();
    const { status, body } = await fetchProgress();
    if (status !== 200 || body.answered !== done) return;
    [left, atLeast] = [body.left, body.at_least];
    draw();
  };
}
