// The scene beside a dialog: its picture, boxes, timeline, map and product card.

import { boxIndex, drawBoxes, nameOf } from "./boxes.js";
import { drawMap } from "./map.js";

const TINTS = 6;
// A browser remembers a failed import, so the next try needs another address.
let failures = 0;

// `open` takes a file's name and resolves to a response, or to null. This rejects if any is lacking.
async function loadScene({ pictures, frames, has_boxes: hasBoxes, has_map: hasMap }, open) {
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

// Each of a turn's objects has one colour in the text, the picture and the map.
export const tintsOf = (turn) => new Map([...new Set(turn.mentions.map((one) => one.object))].map((one, place) => [one, place % TINTS]));

export function mountScene(root, { onChoose, onLoaded }) {
  const part = (name) => root.querySelector(`[data-part=${name}]`);
  let [item, requests, player, map, reload] = [null, null, null, null, null];
  let boxes = boxIndex("");
  // `aimed` is the frame last asked for, which a second step must count from even if it is not up yet.
  let [number, frame, aimed, isPlaying] = [0, 0, 0, false];
  // An object from elsewhere in the dialog that is being pointed out.
  let recalled = null;

  const turn = () => item.turns[number];
  const turnAt = (at) => Math.max(item.turns.findIndex(({ frames }) => frames[1] >= at), 0);

  function wanted() {
    const tints = [...tintsOf(turn())].filter(([object]) => recalled === null || object === recalled);
    return new Map(tints.map(([object, tint]) => [object, { tint, name: nameOf(item.products[object], object) }]));
  }

  function onFrame(shown, ratio) {
    frame = shown;
    if (isPlaying) aimed = shown;
    if (ratio) part("picture").style.setProperty("--ratio", ratio);
    drawBoxes(part("boxes"), wanted(), (object) => boxes.at(frame, object));
    map?.showFrame(frame);
    const [first, last] = turn().frames;
    part("timeline").style.setProperty("--played", Math.min(Math.max((frame - first + 1) / (last - first + 1), 0), 1));
    root.dataset.frame = part("frame").textContent = frame;
  }

  function go(to, plays) {
    [aimed, isPlaying] = [to, plays && turn().frames[0] < turn().frames[1]];
    part("play").ariaPressed = isPlaying;
    part("elsewhere").hidden = recalled === null;
    if (isPlaying) player?.play(turn().frames, to);
    else player?.show(to);
    // The same frame again brings no news from the video.
    if (player && to === frame) onFrame(frame);
  }

  function showTurn(chosen) {
    [number, recalled] = [chosen, null];
    [...part("timeline").children].forEach((button, place) => (button.ariaCurrent = place === number));
    map?.showTurn(turn().frames, wanted());
    const walks = turn().phase === "active";
    go(walks ? turn().frames[0] : turn().key_frame, walks);
    showCard(turn().mentions[0]?.object ?? null);
  }

  function showCard(object) {
    const product = item.products[object];
    part("card").hidden = !product;
    if (!product) return;
    Object.assign(part("card").dataset, { object, tint: tintsOf(turn()).get(object) ?? "" });
    part("name").textContent = nameOf(product, object);
    for (const entry of part("card").querySelectorAll("[data-field]")) {
      const value = product[entry.dataset.field];
      entry.hidden = value === null;
      entry.lastElementChild.textContent = entry.dataset.field === "price" && typeof value === "number" ? `$${value.toFixed(2)}` : value;
    }
  }

  // The frame in which to point out an object that this turn does not show, or null.
  function whereIs(object, { frames, key_frame: still, phase, mentions }) {
    const [first, last] = phase === "active" ? frames : [still, still];
    if (boxes.isSeen(object, first, last)) return null;
    const named = mentions.find((one) => one.object === object && one.frame !== null && boxes.at(one.frame, object));
    return named?.frame ?? boxes.bestView(object, 0, first) ?? boxes.bestView(object, first, Infinity);
  }

  function showWhere(object) {
    const found = whereIs(object, turn());
    if (found === null || object === recalled) return recalled !== null && showTurn(number);
    recalled = object;
    part("elsewhere").dataset.when = found < turn().key_frame ? "earlier" : "later";
    part("elsewhere-turn").textContent = turnAt(found) + 1;
    go(found, false);
    showCard(object);
  }

  function step(by) {
    const [first, last] = recalled === null ? turn().frames : [0, item.scene.frames - 1];
    go(Math.min(Math.max(aimed + by, first), last), false);
  }

  function toggle() {
    const from = recalled === null && aimed < turn().frames[1] ? aimed : turn().frames[0];
    recalled = null;
    go(isPlaying ? aimed : from, !isPlaying);
  }

  function setState(state, ratio) {
    root.dataset.state = state;
    if (ratio) part("picture").style.setProperty("--ratio", ratio);
  }

  function unload() {
    player?.close();
    requests?.abort();
    [player, map, boxes] = [null, null, boxIndex("")];
    part("boxes").replaceChildren();
    part("map").replaceChildren();
    delete root.dataset.frame;
  }

  async function load(shown, openFile) {
    unload();
    [item, reload] = [shown, () => load(shown, openFile)];
    const { pictures, fps, is_rendering: isRendering } = item.scene;
    Object.assign(root.dataset, { pictures: pictures ?? "", state: pictures ? "loading" : isRendering ? "rendering" : "none" });
    part("timeline").replaceChildren(...item.turns.map(segment));
    const { signal } = (requests = new AbortController());
    const files = await loadScene(item.scene, (name) => openFile(name, { signal })).catch(() => null);
    if (signal.aborted) return;
    if (!files) return (unload(), setState("failed"));
    [boxes, map] = [files.boxes, files.map && drawMap(part("map"), files.map)];
    const { videoPlayer, stillPlayer } = files.players;
    if (pictures === "video") {
      player = videoPlayer(files.video, part("video"), fps, onFrame, setState);
    } else if (pictures) {
      player = stillPlayer(part("still"), files.stills, onFrame);
      setState("ready", 16 / 9);
    }
    showTurn(number);
    onLoaded();
  }

  function segment({ frames: [first, last], phase, speaker }, place) {
    const button = Object.assign(document.createElement("button"), { type: "button", tabIndex: -1, title: place + 1 });
    button.className = `${phase} ${speaker}`;
    button.style.flexGrow = last - first + 1;
    button.addEventListener("click", () => onChoose(place));
    return button;
  }

  const actions = { back: () => step(-1), forward: () => step(1), play: toggle, return: () => showTurn(number), retry: () => reload() };
  for (const [name, action] of Object.entries(actions)) part(name).addEventListener("click", action);

  return {
    load(shown, openFile) {
      number = 0;
      return load(shown, openFile);
    },
    lacksPicture: () => Boolean(item.scene.pictures) && (root.dataset.state !== "ready" || player.hasCome?.(Infinity) === false),
    showTurn,
    showCard,
    showWhere,
    step,
    toggle,
    isElsewhere: (object, place) => whereIs(object, item.turns[place]) !== null,
  };
}
