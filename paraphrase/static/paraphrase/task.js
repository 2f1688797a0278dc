// The paraphrase task on the worker's page.

import { liveChecks } from "./checks.js";
import { mountStudio } from "./studio.js";

export function mount(form, { api, onChange, onDone }) {
  const element = (id) => form.querySelector(`#${id}`);
  const words = element("turns").dataset;
  const [box, tick, reason] = ["textarea", ".confirm input", ".disagreement"].map((part) => (row) => row.querySelector(part));
  const otherKeys = { KeyK: (row) => row.querySelector(".confirm").hidden || tick(row).click(), KeyL: (row) => row.querySelector(".disagrees").click() };
  // Looking through the turns is work too, and a saved draft renews the lease.
  const studio = mountStudio(form, { onMove: () => isShown && onChange(), otherKeys });
  const { rows } = studio;
  const checks = liveChecks(rows, ask, count);
  let [lease, isShown, startAt] = [null, false, 0];

  form.querySelector("#submit kbd").textContent = "Ctrl Enter";

  const isEmpty = (row) => !box(row).value.trim();
  const needsWork = (row) => isEmpty(row) || row.dataset.level === "block" || (row.dataset.level === "warn" && !tick(row).checked);

  async function ask(turns) {
    const { status, body } = await api.post(`leases/${lease}/check/`, { answer: { turns } });
    return status === 200 ? body.findings : null;
  }

  function count() {
    const done = rows().filter((row) => row.classList.toggle("done", !needsWork(row)));
    element("turns-done").textContent = `${done.length} / ${rows().length}`;
  }

  function setFlag(row, text) {
    Object.assign(reason(row), { hidden: text === undefined, value: text ?? "" });
    row.querySelector(".disagrees").ariaPressed = text !== undefined;
  }

  function rowFor(turn, number, comment) {
    const row = element("turn-row").content.firstElementChild.cloneNode(true);
    const set = (part, text) => Object.assign(row.querySelector(part), { textContent: text, hidden: !text });
    row.classList.add(turn.speaker);
    set(".speaker", `${number + 1}. ${words[turn.speaker]}`);
    set(".meaning", turn.meaning || turn.act || "");
    set(".walking", turn.followed === false ? words.astray : turn.phase === "active" ? words.walking : "");
    set(".comment", comment ?? "");
    for (const part of ["speaker", "template", "findings"]) row.querySelector(`.${part}`).id = `${part}-${number}`;
    box(row).setAttribute("aria-labelledby", `speaker-${number}`);
    box(row).setAttribute("aria-describedby", `template-${number} findings-${number}`);
    return row;
  }

  element("turns").addEventListener("input", ({ target }) => {
    const row = target.closest(".turn");
    if (target === box(row)) {
      tick(row).checked = false;
      checks.soon(row);
    }
    element("turns-problem").textContent = "";
    count();
    onChange();
  });

  element("turns").addEventListener("click", ({ target }) => {
    if (!target.matches(".disagrees")) return;
    const row = target.closest(".turn");
    setFlag(row, reason(row).hidden ? "" : undefined);
    (reason(row).hidden ? box(row) : reason(row)).focus();
    onChange();
  });

  element("turns").addEventListener("keydown", (event) => {
    // Safari lets the Enter that confirms a conversion through, marked only by this key code.
    if (event.key !== "Enter" || event.isComposing || event.keyCode === 229 || event.target.matches("button")) return;
    event.preventDefault();
    const isLast = studio.current() === rows().length - 1;
    if (event.ctrlKey || event.metaKey) form.requestSubmit();
    else if (!event.target.matches("textarea")) box(rows()[studio.current()]).focus();
    else if (!isLast) studio.choose(studio.current() + (event.shiftKey ? -1 : 1), true);
    else if (event.shiftKey) studio.choose(studio.current() - 1, true);
    else if (!event.repeat) onDone();
  });

  return {
    show(item, reply) {
      [lease, isShown] = [reply.lease, false];
      const { feedback, comments = {} } = reply.returned ?? {};
      element("returned").hidden = !reply.returned;
      element("feedback").textContent = feedback ?? "";
      element("draft-state").textContent = "";
      element("turns").replaceChildren(...item.turns.map((turn, number) => rowFor(turn, number, comments[number])));
      startAt = Number(Object.keys(comments)[0] ?? 0);
      studio.show(item, (name, options) => api.open(`/api/v1/leases/${reply.lease}/files/${name}`, options));
    },
    read() {
      const numbered = [...rows().entries()];
      return {
        turns: rows().map((row) => box(row).value),
        confirmed: numbered.filter(([, row]) => tick(row).checked).map(([number]) => number),
        flags: Object.fromEntries(numbered.filter(([, row]) => !reason(row).hidden).map(([number, row]) => [number, reason(row).value])),
      };
    },
    readExtras: () => ({ at: studio.current() }),
    write({ turns, confirmed, flags, at }) {
      rows().forEach((row, number) => {
        box(row).value = turns?.[number] ?? "";
        tick(row).checked = confirmed?.includes?.(number) ?? false;
        setFlag(row, flags?.[number]);
      });
      if (rows()[at]) startAt = at;
      count();
      if (!rows().every(isEmpty)) checks.all();
    },
    showErrors({ turns }) {
      element("turns-problem").textContent = turns ? turns[0] + (turns.length > 1 ? ` (+${turns.length - 1})` : "") : "";
      if (!turns) return false;
      for (const row of rows().filter(isEmpty)) checks.show(row, [{ level: "block", message: words.empty }]);
      checks.all().then(() => studio.choose(rows().findIndex(needsWork), true));
      return true;
    },
    showDraftState(isSaved) {
      element("draft-state").textContent = isSaved ? words.saved : words.unsent;
    },
    lacksPicture: studio.lacksPicture,
    focus() {
      studio.choose(startAt, true);
      isShown = true;
    },
  };
}
