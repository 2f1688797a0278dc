// What the worker sees while they have no item: the reason, and what happens next.

const POLL_SECONDS = { try_again_later: 5, paused: 5, not_open: 5, unreachable: 5, worker_paused: 30 };
// Beyond this the worker will have left, and an item that the page took for them would only lie idle.
const NEAR_SECONDS = 30 * 60;
const WORTH_WAITING = ["try_again_later", "paused", "worker_paused", "next_instalment"];
const ENDS_A_VISIT = ["visit_done", "no_work", "closed", "cap_reached", "daily_cap_reached", "daily_time_reached", "check_failed"];

const element = (id) => document.getElementById(id);

export function waitingRoom({ gates, finish, advice, text }, askAgain) {
  let timer = null;

  function adviceFor({ reason, busy, retry_at: retryAt, retry_seconds: seconds }) {
    // The work has not run out, so a visit cannot be finished yet.
    if (busy) return advice[reason];
    const usual = finish && WORTH_WAITING.includes(reason) ? text.mayFinish : (advice[reason] ?? "");
    if (seconds === undefined) return usual;
    const [near, due] = [seconds <= NEAR_SECONDS, new Date(retryAt)];
    const time = due.toLocaleString(document.documentElement.lang, { timeStyle: "short", dateStyle: near ? undefined : "medium" });
    return near ? text.goesOnAt.replace("{time}", time) : `${text.comeBackAt.replace("{time}", time)} ${usual}`;
  }

  function secondsToWait({ reason, retry_seconds: seconds }) {
    // Spread out, so that a crowd that is waiting does not ask all at once.
    if (seconds !== undefined) return seconds <= NEAR_SECONDS ? seconds + 1 + 4 * Math.random() : null;
    return reason in POLL_SECONDS ? POLL_SECONDS[reason] * (1 + Math.random()) : null;
  }

  // A frame may be too restricted to reach the server.
  element("new-window").hidden = window.top === window;
  element("check-again").addEventListener("click", askAgain);

  return {
    // It stays on this page while a skip can be undone.
    enter(refusal, canUndo) {
      const wasWorking = element("waiting").hidden;
      element("waiting").hidden = false;
      element("waiting-text").textContent = refusal.detail;
      element("waiting-advice").textContent = adviceFor(refusal);
      if (wasWorking) element("check-again").focus();
      const onward = gates[refusal.reason] ?? (ENDS_A_VISIT.includes(refusal.reason) && !canUndo && finish);
      if (onward) return location.replace(onward);
      const seconds = secondsToWait(refusal);
      if (seconds !== null) timer = setTimeout(askAgain, seconds * 1000);
    },
    tell(message) {
      element("waiting-advice").textContent = message;
    },
    stopAsking: () => clearTimeout(timer),
  };
}
