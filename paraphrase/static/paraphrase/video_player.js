// Plays a dialog's video. `onFrame` is told each frame that is shown.

const REST_MS = 600;
// A decoder reads ahead of the frame that it shows.
const SPARE_FRAMES = 5;

// Plays what is at `url`, which may be only the start of the file.
function partPlayer(video, url, fps, onFrame) {
  // The frames that are played over and over, if any.
  let loop = null;
  let rest = null;
  let callback = null;
  const events = new AbortController();
  const on = (name, action) => video.addEventListener(name, action, { signal: events.signal });
  const frameNow = () => Math.floor(video.currentTime * fps + 1e-3);
  // The middle of the frame, which no rounding can carry into its neighbour.
  const seek = (frame) => (video.currentTime = (frame + 0.5) / fps);

  // It fails if a pause overtakes it.
  const start = () => video.play().catch(() => {});

  function playFrom(frame) {
    seek(frame);
    start();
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
    // After a seek, Firefox and WebKit give its time and not the frame's start.
    callback = video.requestVideoFrameCallback((now, { mediaTime }) => (watch(), presented(Math.floor(mediaTime * fps + 0.25))));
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
    on("loadedmetadata", () => (start(), resolve(video.videoWidth / video.videoHeight)));
    on("error", reject);
  });
  // WebKitGTK garbles a video of over 2 MB unless its element has neither played nor preloaded.
  Object.assign(video, { muted: true, preload: "metadata", src: url });
  video.load();
  // iOS may read nothing until it plays. Choosing a turn then pauses it.
  rest = setTimeout(start, 5000);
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

// The byte by which each frame of an MP4 has ended, or null until its index has come. The index lists their sizes.
function frameEnds(head, size) {
  const text = new TextDecoder("latin1").decode(head);
  const [view, at] = [new DataView(head), text.indexOf("stsz")];
  if (!text.includes("mdat")) return null;
  const ends = [];
  for (let frame = at < 0 || view.getUint32(at + 8) ? 0 : view.getUint32(at + 12); frame--; ) {
    ends.push(size);
    size -= view.getUint32(at + 16 + 4 * frame);
  }
  return ends.reverse();
}

// Plays a video while it arrives. The element is only given bytes from memory, so no seek stalls on the wrong frame.
export function videoPlayer(response, element, fps, onFrame, onState) {
  const chunks = [];
  // `held` is the last frame that the player has.
  let [received, ends, isWhole, isClosed, player, held, wanted] = [0, null, false, false, null, -1, null];

  function drop() {
    URL.revokeObjectURL(element.src);
    player?.close();
    [player, held] = [null, -1];
  }

  function fail() {
    if (!isClosed) onState("failed");
    isClosed = true;
  }

  const lastFrame = () => (isWhole ? Infinity : (ends?.findLastIndex((end) => end <= received) ?? -1));
  const hasCome = (frame) => frame + SPARE_FRAMES <= lastFrame();

  async function follow(asked = wanted) {
    wanted = asked;
    if (isClosed || !asked) return;
    // A walk stands at its start until all of it has come.
    const plays = asked.frames && hasCome(asked.frames[1]);
    const needed = plays ? asked.frames[1] : asked.from;
    if (needed > held) {
      drop();
      onState("loading");
      if (!hasCome(needed)) return;
      held = lastFrame() - SPARE_FRAMES;
      const unused = Object.assign(element.cloneNode(), { onerror });
      element.replaceWith(unused);
      element = unused;
      player = partPlayer(element, URL.createObjectURL(new Blob(chunks).slice(0, ends?.[lastFrame()], "video/mp4")), fps, onFrame);
    }
    const made = player;
    const ratio = await made.ready.catch(() => null);
    if (!ratio || isClosed || made !== player || asked !== wanted) return;
    if (plays) made.play(asked.frames, asked.from);
    else made.show(asked.from);
    onState("ready", ratio);
  }

  async function download() {
    const reader = response.body.getReader();
    while (!isWhole) {
      const { done, value = new Uint8Array() } = await reader.read();
      chunks.push(value);
      [received, isWhole] = [received + value.length, done];
      ends ??= frameEnds(await new Blob(chunks).arrayBuffer(), response.headers.get("Content-Length") ?? Infinity);
      const last = wanted?.frames?.[1];
      if (!player || (last > held && hasCome(last))) follow();
    }
  }

  // A browser that will not play a part waits for the whole.
  function onerror() {
    if (held === Infinity) return fail();
    ends = [];
    drop();
    follow();
  }

  download().catch(fail);

  return {
    hasCome,
    show: (from) => follow({ from }),
    play: (frames, from) => follow({ frames, from }),
    close() {
      isClosed = true;
      drop();
    },
  };
}
