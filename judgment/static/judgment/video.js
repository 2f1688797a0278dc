// The stretch of a dialog's video in which the judged turn is said. It plays over and over, unless it is paused.

import { videoPlayer } from "../paraphrase/video_player.js";

export function mountVideo(form, api, words) {
  const failed = form.querySelector("#picture-failed");
  const toggle = Object.assign(document.createElement("button"), { type: "button", id: "play", textContent: words.play });
  const video = () => form.querySelector("video");
  let plays = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  let [item, player, request, state] = [null, null, null, "none"];
  failed.before(Object.assign(document.createElement("video"), { playsInline: true, ariaLabel: words.video }), toggle);

  const span = () => item.scene.span ?? [0, item.scene.frames - 1];
  const moves = () => span()[0] < span()[1];

  function setState(next) {
    state = next;
    video().hidden = state !== "ready";
    toggle.hidden = state !== "ready" || !moves();
    if (state !== "none") failed.hidden = state !== "failed";
  }

  function start() {
    toggle.ariaPressed = plays;
    if (plays && moves()) player?.play(span(), span()[0]);
    else player?.show(item.scene.key_frame ?? span()[0]);
  }

  // The text does not wait for the video, which may take a while. A submit waits for the turn's own stretch.
  async function show(shown) {
    // The turns of one dialog often follow one another, and share its video.
    const isSame = shown && shown.scene.id === item?.scene.id && state !== "failed";
    item = shown;
    if (isSame) return start();
    player?.close();
    request?.abort();
    player = null;
    setState(shown ? "loading" : "none");
    if (!shown) return;
    const { signal } = (request = new AbortController());
    const response = await api.open(shown.media_url, { signal });
    if (signal.aborted) return;
    if (!response) return setState("failed");
    player = videoPlayer(response, video(), shown.scene.fps, () => {}, setState);
    start();
  }

  // The focus stays where the keys choose, and Enter does not press this again.
  toggle.addEventListener("mousedown", (event) => event.preventDefault());
  toggle.addEventListener("click", () => {
    plays = !plays;
    start();
  });
  form.querySelector("#reload-picture").addEventListener("click", () => item && show(item));
  return { show, isLoading: () => item !== null && (state !== "ready" || !player.hasCome(span()[1])) };
}
