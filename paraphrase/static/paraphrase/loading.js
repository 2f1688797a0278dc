// Fetches a dialog's pictures, boxes and map. The whole video is held in memory, so that no seek waits for the network.

import { boxIndex } from "./boxes.js";

// A browser remembers a failed import, so the next try needs another address.
let failures = 0;

// `loadFile` takes a file's name and resolves to a blob, or to null. This resolves to null if any is lacking.
export async function loadScene({ pictures, frames, has_boxes: hasBoxes, has_map: hasMap }, loadFile) {
  const stills = Array.from({ length: pictures ? frames : 0 }, (_, number) => `still-${number}`);
  const shown = pictures === "video" ? ["video"] : stills;
  const names = [...shown, ...(hasBoxes ? ["boxes"] : []), ...(hasMap ? ["map"] : [])];
  const loading = import(`./${pictures === "video" ? "video" : "still"}_player.js?${failures}`).catch(() => void failures++);
  const blobs = new Map(await Promise.all(names.map(async (name) => [name, await loadFile(name)])));
  const players = await loading;
  if (!players || [...blobs.values()].includes(null)) return null;
  return {
    players,
    urls: shown.map((name) => URL.createObjectURL(blobs.get(name))),
    boxes: boxIndex(hasBoxes ? await blobs.get("boxes").text() : ""),
    map: hasMap ? JSON.parse(await blobs.get("map").text()) : null,
  };
}
