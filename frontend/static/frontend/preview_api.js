// What a preview of the worker's page has in place of api.js. It hands out the items that came with the page, and asks
// the server only to check answers.

export function connect({ preview, terms }) {
  const { items } = preview;
  const given = [];
  const csrf = top.document.querySelector("[name=csrfmiddlewaretoken]").value;
  let place = 0;

  const ok = (body) => ({ status: 200, body });
  // A lease is its item's place, counted from one.
  const itemOf = (lease) => items[(lease - 1) % items.length];
  const isOver = () => place >= items.length && !preview.framed;

  function claim() {
    if (isOver()) return { lease: null, reason: "visit_done", detail: "", answered: given.length };
    return { lease: place + 1, item: itemOf(place + 1), seconds_left: preview.seconds, draft: null, rate: terms.rate, answered: given.length };
  }

  async function ask(lease, answer, more) {
    const headers = { "Content-Type": "application/json", "X-CSRFToken": csrf };
    const body = JSON.stringify({ batch: preview.batch, questions: preview.questions, item: itemOf(lease).id, answer, ...more });
    try {
      const response = await fetch(preview.check, { method: "POST", headers, body });
      return { status: response.status, body: await response.json() };
    } catch {
      return { status: 0, body: null };
    }
  }

  async function post(path, { answer } = {}) {
    const [, number, action] = path.split("/");
    const lease = Number(number);
    if (action === "claim") return ok(claim());
    if (action === "draft") return ok({ seconds_left: preview.seconds });
    if (action === "check") return ask(lease, answer, { unfinished: true });
    if (action === "submit") {
      const reply = await ask(lease, answer, { earlier: given.slice(-items.length) });
      if (reply.status !== 200) return reply;
      given.push(reply.body.answer);
    }
    place = action === "unskip" ? lease - 1 : lease;
    return ok({ next: claim() });
  }

  // An admin reads an item's files from the item, as there is no lease.
  async function open(url, options) {
    const response = await fetch(url.replace(/leases\/(\d+)/, (_, lease) => `items/${itemOf(lease).id}`), options).catch(() => null);
    return response?.ok ? response : null;
  }

  // A link would take the editor's frame away from the preview.
  if (preview.framed) {
    document.addEventListener("click", (event) => {
      const link = event.target.closest("a");
      if (!link) return;
      event.preventDefault();
      document.getElementById(link.hash.slice(1))?.scrollIntoView({ block: "nearest" });
    });
  }

  return {
    post,
    async get() {
      const answered = given.length;
      return ok({ answered, left: items.length - (place % items.length), at_least: false, terms: { ...terms, answered, earned: answered * terms.rate } });
    },
    open,
    blob: async (url) => (await open(url))?.blob() ?? null,
  };
}
