// Plays a dialog's video. `onFrame` is told each frame that is shown.

const REST_MS = 600;

export function videoPlayer(video, url, fps, onFrame) {
  // The frames that are played over and over, if any.
  let loop = null;
  let rest = null;
  let callback = null;
  const events = new AbortController();
  const on = (name, action) => video.addEventListener(name, action, { signal: events.signal });
  const frameNow = () => Math.floor(video.currentTime * fps + 1e-3);
  // The middle of the frame, which no rounding can carry into its neighbour.
  const seek = (frame) => (video.currentTime = (frame + 0.5) / fps);

  function playFrom(frame) {
    seek(frame);
    // It fails if a pause overtakes it.
    video.play().catch(() => {});
  }

  function presented(frame) {
    onFrame(frame);
    if (!loop || video.seeking || rest !== null || frameNow() < loop[1]) return;
    video.pause();
    seek(loop[1]);
    rest = setTimeout(() => {
      rest = null;
      playFrom(loop[0]);
    }, REST_MS);
  }

  // currentTime runs ahead of the picture, so boxes follow the frame that the browser says it has put up.
  function watch() {
    if (!video.requestVideoFrameCallback) {
      callback = requestAnimationFrame(() => (watch(), video.paused || presented(frameNow())));
      return;
    }
    callback = video.requestVideoFrameCallback((now, { mediaTime }) => (watch(), presented(Math.round(mediaTime * fps))));
  }

  function stop() {
    clearTimeout(rest);
    loop = rest = null;
    video.pause();
  }

  on("seeked", () => video.paused && onFrame(frameNow()));
  on("ended", () => loop && presented(loop[1]));
  const ready = new Promise((resolve, reject) => {
    // A frame may not come before the first seek, or before a tap if the phone is saving power.
    on("loadedmetadata", () => resolve(video.videoWidth / video.videoHeight));
    on("error", reject);
  });
  video.src = url;
  // iOS ignores `preload`, and reads nothing until it is told to. Choosing a turn then pauses it.
  video.load();
  video.play().catch(() => {});
  watch();

  return {
    ready,
    show(frame) {
      stop();
      seek(frame);
    },
    play(frames, from) {
      stop();
      loop = frames;
      playFrom(from);
    },
    close() {
      stop();
      events.abort();
      if (video.cancelVideoFrameCallback) video.cancelVideoFrameCallback(callback);
      else cancelAnimationFrame(callback);
      video.removeAttribute("src");
      video.load();
    },
  };
}
