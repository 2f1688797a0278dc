// Requests on a worker's behalf. None throws: status 0 means that no reply came.

const TIMEOUT_MS = 20000;

export function connect(token) {
  const headers = { Authorization: `Token ${token}`, "Accept-Language": document.documentElement.lang };

  async function send(path, options, read) {
    try {
      const response = await fetch(path, { headers, signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
      return { status: response.status, body: await read(response) };
    } catch {
      return { status: 0, body: null };
    }
  }

  // Resolves to the response, before its body has come, or to null. A `signal` replaces the time limit.
  const open = async (url, options) => (await send(url, options, (response) => (response.ok ? response : null))).body;

  return {
    open,
    get: (path) => send(`/api/v1/${path}`, {}, (response) => response.json()),
    post: (path, body = {}, options = {}) =>
      send(
        `/api/v1/${path}`,
        { method: "POST", headers: { ...headers, "Content-Type": "application/json" }, body: JSON.stringify(body), ...options },
        (response) => response.json(),
      ),
    // An <img> cannot send the token, so media are fetched and shown from memory.
    blob: async (url, options) => (await open(url, options))?.blob().catch(() => null) ?? null,
  };
}
