// Unfinished text is kept in the browser at every keystroke, and on the server after a pause.

const PAUSE_MS = 1500;
const RETRY_MS = 4000;

export function keepDrafts(api, token, onSaved, mayStore) {
  // Part of the token, so that two workers on one computer never see each other's text.
  const key = (lease) => `deixis-draft-${token.slice(-8)}-${lease}`;
  let timer = null;
  let pending = null;

  function locally(action) {
    try {
      return mayStore ? action(window.localStorage) : null;
    } catch {
      // Storage may be blocked or full; the server's copy remains.
      return null;
    }
  }

  async function send() {
    const { lease, draft } = pending;
    timer = null;
    const reply = await api.post(`leases/${lease}/draft/`, { draft });
    // The browser keeps only what the server lacks, or its old copy would hide one made later on another device.
    if (reply.status === 200 && pending.draft === draft) locally((storage) => storage.removeItem(key(lease)));
    if (reply.status === 0 || reply.status === 429 || reply.status >= 500) timer ??= setTimeout(send, RETRY_MS);
    onSaved(lease, reply);
  }

  // In another site's frame the browser may keep nothing, so the last keystrokes are sent as the page closes.
  addEventListener("pagehide", () => {
    if (timer !== null && !pending.kept) api.post(`leases/${pending.lease}/draft/`, { draft: pending.draft }, { keepalive: true });
  });

  return {
    save(lease, draft) {
      const kept = locally((storage) => storage.setItem(key(lease), JSON.stringify(draft))) !== null;
      pending = { lease, draft, kept };
      timer ??= setTimeout(send, PAUSE_MS);
    },
    async flush() {
      if (timer === null) return;
      clearTimeout(timer);
      await send();
    },
    load: (lease) => locally((storage) => JSON.parse(storage.getItem(key(lease)))),
    forget(lease) {
      clearTimeout(timer);
      timer = null;
      locally((storage) => storage.removeItem(key(lease)));
    },
  };
}
