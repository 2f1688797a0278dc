// The stretch of a dialog's video in which the judged turn is said. It plays over and over, unless it is paused.

import { videoPlayer } from "../paraphrase/video_player.js";

export function mountVideo(form, loadMedia, words) {
  const failed = form.querySelector("#picture-failed");
  const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true, ariaLabel: words.video });
  const toggle = Object.assign(document.createElement("button"), { type: "button", id: "play", textContent: words.play });
  let plays = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  let [item, player, isLoading] = [null, null, false];
  failed.before(video, toggle);

  function start() {
    const span = item.scene.span ?? [0, item.scene.frames - 1];
    toggle.hidden = span[0] === span[1];
    toggle.ariaPressed = plays;
    if (plays && !toggle.hidden) player.play(span, span[0]);
    else player.show(item.scene.key_frame ?? span[0]);
  }

  // The text does not wait for the video, which may take a while. A submit does.
  async function show(shown) {
    // The turns of one dialog often follow one another, and share its video.
    if (shown && shown.scene.id === item?.scene.id && !video.hidden) {
      item = shown;
      return start();
    }
    URL.revokeObjectURL(video.src);
    player?.close();
    [item, player, isLoading] = [shown, null, shown !== null];
    video.hidden = toggle.hidden = true;
    if (!shown) return;
    const blob = await loadMedia(shown.media_url, { signal: null });
    if (item !== shown) return;
    const made = (player = blob && videoPlayer(video, URL.createObjectURL(blob), shown.scene.fps, () => {}));
    const isReady = Boolean(await made?.ready.catch(() => null));
    if (item !== shown || player !== made) return;
    [isLoading, video.hidden, failed.hidden] = [false, !isReady, isReady];
    if (isReady) start();
  }

  // The focus stays where the keys choose, and Enter does not press this again.
  toggle.addEventListener("mousedown", (event) => event.preventDefault());
  toggle.addEventListener("click", () => {
    plays = !plays;
    start();
  });
  form.querySelector("#reload-picture").addEventListener("click", () => item && show(item));
  return { show, isLoading: () => isLoading };
}
