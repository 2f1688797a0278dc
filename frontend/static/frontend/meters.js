// The bar's lease clock, progress count and earnings.

const LOW_SECONDS = 60;
const RECOUNT_MS = 30000;
const NEAR_THE_END = 10;

const plurals = new Intl.PluralRules(document.documentElement.lang);
const counted = (forms, count) => forms[plurals.select(count)] ?? Object.values(forms).at(-1);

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

// During a visit it counts that visit's answers alone.
export function progressMeter(label, bar, text, fetchProgress, answersBefore) {
  let done = 0;
  let left = null;
  let atLeast = false;
  let countedAt = 0;

  function draw() {
    const count = Math.max(done - answersBefore(), 0);
    const parts = [counted(text.done, count).replace("{count}", count)];
    if (left !== null) parts.push(counted(text.left, left).replace("{count}", atLeast ? `${left}+` : left));
    label.textContent = parts.join(" · ");
    bar.value = left === null ? 0 : count / (count + left || 1);
  }

  return async function update({ answered, lease, busy }) {
    if (!lease && !busy) [left, atLeast, countedAt] = [0, false, 0];
    else if (left !== null && !atLeast) left = Math.max(left - (answered - done), 1);
    done = answered;
    draw();
    // Other workers take items too, but counting costs the server more than an answer does.
    if (!lease || (left > NEAR_THE_END && Date.now() - countedAt < RECOUNT_MS)) return;
    countedAt = Date.now();
    const { status, body } = await fetchProgress();
    if (status !== 200 || body.answered !== done) return;
    [left, atLeast] = [body.left, body.at_least];
    draw();
  };
}

// Works on from the figures that came with the page, and takes newer ones whenever the progress is counted again.
export function termsMeter(label, { terms: first, places, text, visitAnswers }) {
  const digits = { minimumFractionDigits: places, maximumFractionDigits: places };
  const format = new Intl.NumberFormat(document.documentElement.lang, { style: "currency", currency: first.currency, ...digits });
  const money = (phrase, amount) => phrase.replace("{amount}", () => format.format(amount / 10 ** places));
  let terms = first;
  let done = first.answered;
  let earned = first.earned;
  // That of the item in hand, which keeps the rate at which it was claimed. Null until there is one.
  let rate = null;

  // The quota also counts the answers from before this visit.
  const answersBefore = () => (terms.quota === null ? 0 : terms.quota - (visitAnswers ?? terms.quota));

  function draw() {
    const { answered, allowed, quota, minutes_a_day: minutes } = terms;
    const parts = [rate && money(text.rate, rate), (rate || earned) && money(text.earned, earned)];
    const before = answersBefore();
    if (quota !== null) parts.unshift(text.quota.replace("{count}", Math.max(done - before, 0)).replace("{limit}", quota - before));
    else if (allowed !== null) parts.push(text.cap.replace("{limit}", answered + allowed));
    else if (minutes !== null) parts.push(counted(text.minutes, minutes).replace("{limit}", minutes));
    label.textContent = parts.filter(Boolean).join(" · ");
  }

  draw();
  return {
    answersBefore,
    // Takes a claim's reply, and returns a notice if its rate differs from the last item's.
    show(reply) {
      const last = rate;
      earned += (reply.answered - done) * (last ?? terms.rate);
      done = reply.answered;
      rate = reply.rate ?? last;
      draw();
      return last === null || last === rate ? "" : money(text.rateChanged, rate);
    },
    revise(newer) {
      if (newer.answered !== done) return;
      terms = newer;
      earned = newer.earned;
      draw();
    },
  };
}
