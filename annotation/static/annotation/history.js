// The earlier turns of a longer dialogue, and the side that the worker speaks for.

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

const list = document.getElementById("history");
const showLatest = () => (list.scrollTop = list.scrollHeight);
// The list gets its size when the form is first shown, and another when a phone's keyboard opens.
new ResizeObserver(showLatest).observe(list);

// Called once the utterance is shown, since what was done with it goes beside it.
export function showHistory(form, { history = [], history_actions: actions = [], side = "listener", eye, has_media: hasPicture }) {
  const [role, utterance] = ["side", "utterance"].map((id) => form.querySelector(`#${id}`));
  const written = (tag, text) => make(tag, { textContent: text, dir: "auto", lang: utterance.lang, translate: false });
  const action = (place) => (actions[place] ? [" ", written("i", `(${actions[place]})`)] : []);

  const turns = history.map((said, place) => {
    // The sides alternate, and the utterance, which follows the last of these, is the other side's.
    const whose = (history.length - place) % 2 === 1 ? "own" : "other";
    const [turn, words] = [make("li", { className: whose }), make("span")];
    words.append(written("bdi", said), ...action(place));
    turn.append(make("b", { textContent: list.dataset[whose] }), " ", words);
    return turn;
  });
  list.replaceChildren(...(turns.length > 0 ? turns : [make("li", { className: "start", textContent: list.dataset.start })]));
  utterance.append(...action(history.length));
  role.textContent = role.dataset[side === "speaker" && eye && hasPicture ? "marked" : side];
  form.dataset.side = side;
  showLatest();
}
