// Fetches a dialog's pictures, boxes and map.

import { boxIndex } from "./boxes.js";

// A decoder reads ahead of the frame that it shows.
const SPARE_FRAMES = 5;
// A browser remembers a failed import, so the next try needs another address.
let failures = 0;

// `open` takes a file's name and resolves to a response, or to null. This rejects if any is lacking.
export async function loadScene({ pictures, frames, has_boxes: hasBoxes, has_map: hasMap }, open) {
  const read = async (name, as) => (await open(name))[as]();
  const isVideo = pictures === "video";
  const [players, video, boxes, map, ...stills] = await Promise.all([
    import(`./${isVideo ? "video" : "still"}_player.js?${failures}`).catch(() => Promise.reject(failures++)),
    isVideo && open("video"),
    hasBoxes ? read("boxes", "text") : "",
    hasMap ? read("map", "json") : null,
    ...Array.from({ length: pictures && !isVideo ? frames : 0 }, (_, number) => read(`still-${number}`, "blob")),
  ]);
  return { players, video, stills, map, boxes: boxIndex(boxes) };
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
export function arrivingVideo(response, element, makePlayer, onState) {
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
      player = makePlayer(URL.createObjectURL(new Blob(chunks).slice(0, ends?.[lastFrame()], "video/mp4")));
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
  element.onerror = () => {
    if (held === Infinity) return fail();
    ends = [];
    drop();
    follow();
  };
  download().catch(fail);

  return {
    isArriving: () => !isWhole,
    show: (from) => follow({ from }),
    play: (frames, from) => follow({ frames, from }),
    close() {
      isClosed = true;
      drop();
    },
  };
}
