// Asks the server about turns as they are typed, and shows what it finds under each.

const PAUSE_MS = 450;

export function liveChecks(rows, ask, onShown) {
  const waiting = new Set();
  let timer = null;

  const textOf = (row) => row.querySelector("textarea").value;

  function show(row, findings) {
    const items = findings.map(({ level, message }) => Object.assign(document.createElement("li"), { className: level, textContent: message }));
    row.querySelector(".findings").replaceChildren(...items);
    row.dataset.level = findings[0]?.level ?? "";
    row.querySelector("textarea").ariaInvalid = row.dataset.level === "block";
    // A warning can be confirmed only once nothing blocks.
    row.querySelector(".confirm").hidden = row.dataset.level !== "warn";
  }

  async function run(some) {
    const sent = new Map(some.map((row) => [row, textOf(row)]));
    const all = rows();
    const findings = await ask(all.map((row) => sent.get(row) ?? ""));
    const inUse = document.activeElement.closest(".turn");
    const top = inUse?.offsetTop;
    all.forEach((row, number) => {
      // What was typed meanwhile has a check of its own coming.
      if (findings && sent.get(row) === textOf(row)) show(row, findings.filter(({ turn }) => turn === number));
    });
    if (inUse?.offsetTop > top) inUse.scrollIntoView({ block: "nearest" });
    onShown();
  }

  return {
    soon(row) {
      waiting.add(row);
      clearTimeout(timer);
      timer = setTimeout(() => {
        run([...waiting].filter((one) => one.isConnected));
        waiting.clear();
      }, PAUSE_MS);
    },
    all: () => run(rows().filter((row) => textOf(row).trim())),
    show,
  };
}
