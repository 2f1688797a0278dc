// The queue's cards in order, fetched a little ahead of the reviewer.

const AHEAD = 5;

export class Deck {
  cards = [];
  #workers;
  #after = 0;
  #shown = 0;
  #fetching = null;

  constructor(url, search, workers) {
    Object.assign(this, { url, search });
    this.#workers = [...workers];
  }

  // Undefined beyond the last card.
  async at(index) {
    while (index >= this.cards.length && this.#workers.length) await this.#fetchMore();
    if (index + AHEAD >= this.cards.length && this.#workers.length) this.#fetchMore().catch(() => {});
    for (const card of this.cards.slice(index, index + AHEAD)) preload(card);
    return this.cards[index];
  }

  // Fetch no more of this worker, and return where the next one's cards begin.
  async leave(worker) {
    await this.#fetching?.catch(() => {});
    if (this.#workers[0] === worker) this.#nextWorker();
    return this.cards.findLastIndex((card) => card.worker === worker) + 1;
  }

  #nextWorker() {
    this.#workers.shift();
    this.#after = this.#shown = 0;
  }

  #fetchMore() {
    return (this.#fetching ??= this.#fetchCards().finally(() => (this.#fetching = null)));
  }

  async #fetchCards() {
    const worker = this.#workers[0];
    const response = await fetch(`${this.url}?${new URLSearchParams({ ...this.search, of: worker, after: this.#after })}`);
    if (response.redirected) throw new Error("You have been signed out. Reload the page.");
    if (!response.ok) throw new Error(`The server answered ${response.status}.`);
    const fetched = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("cards");
    const { waiting, newest, more } = fetched.dataset;
    const total = this.#shown ? this.cards.at(-1).total : Number(waiting);
    for (const element of [...fetched.children]) {
      this.#after = Number(element.dataset.answer);
      const number = ++this.#shown;
      this.cards.push({ element, worker, number, total: Math.max(total, number), newest: Number(newest), id: this.#after, etag: element.dataset.etag });
    }
    if (!more) this.#nextWorker();
  }
}

function preload(card) {
  card.pictures ??= [...card.element.querySelectorAll("img")].map((image) => {
    image.loading = "eager";
    return Object.assign(new Image(), { src: image.getAttribute("src") });
  });
}
