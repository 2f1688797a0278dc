// Steps through a test dialog, and boxes each turn's true and predicted objects on its pictures.

const scene = JSON.parse(document.getElementById("scene").textContent);
const [video, still, drawing] = ["video", "img", "svg"].map((tag) => document.querySelector(`.stage ${tag}`));
const turns = [...document.querySelectorAll(".turns li")];
let current = 0;

const stretchAt = (frame) => scene.stretches.find(([first, last]) => first <= frame && frame <= last);
const frameNow = () => Math.floor(video.currentTime * scene.fps);

function shape(tag, attributes, text = "") {
  const element = document.createElementNS(drawing.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function draw(frame) {
  const [, , size = [16, 9], boxes = {}] = stretchAt(frame) ?? [];
  const objects = Object.entries(scene.steps[current].objects);
  const letter = size[0] / 32;
  drawing.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  drawing.replaceChildren();
  for (const [name, kind] of objects.filter(([name]) => name in boxes)) {
    const [x, y, width, height] = boxes[name];
    const label = { x, y: Math.max(y - letter / 4, letter), class: kind, "font-size": letter };
    drawing.append(shape("rect", { x, y, width, height, class: kind }), shape("text", label, name));
  }
  const unseen = objects.map(([name]) => name).filter((name) => !(name in boxes));
  document.getElementById("unseen").textContent = unseen.length ? `Out of view: ${unseen.join(", ")}` : "";
}

function show(frame) {
  if (video) {
    video.pause();
    // The middle of the frame, since at its edge rounding decides which one is shown.
    video.currentTime = (frame + 0.5) / scene.fps;
  }
  if (still) still.src = scene.stills[Math.min(frame, scene.stills.length - 1)];
  draw(frame);
}

function choose(place) {
  current = Math.min(Math.max(place, 0), turns.length - 1);
  turns.forEach((turn, at) => (turn.ariaCurrent = String(at === current)));
  show(scene.steps[current].frame);
}

function step(by) {
  choose(current + by);
  turns[current].scrollIntoView({ block: "nearest" });
}

// Where it is largest among the frames so far, since it leaves the picture as a sliver.
function showObject(name) {
  const area = ([, , , boxes]) => boxes[name][2] * boxes[name][3];
  const seen = scene.stretches.filter(([first, , , boxes]) => first <= scene.steps[current].frames[1] && name in boxes);
  if (seen.length) show(seen.reduce((best, one) => (area(one) >= area(best) ? one : best))[0]);
}

function followWhilePlaying() {
  const last = scene.steps[current].frames[1];
  if (video.paused) return;
  if (frameNow() >= last) return show(last);
  draw(frameNow());
  requestAnimationFrame(followWhilePlaying);
}

turns.forEach((turn, place) =>
  turn.addEventListener("click", ({ target }) => {
    choose(place);
    if (target.dataset.object) showObject(target.dataset.object);
  }),
);
for (const button of document.querySelectorAll("[data-step]")) {
  button.addEventListener("click", () => step(Number(button.dataset.step)));
}
document.addEventListener("keydown", ({ key, altKey, metaKey }) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (by && !altKey && !metaKey) step(by);
});
document.getElementById("play")?.addEventListener("click", () => {
  show(scene.steps[current].frames[0]);
  // Stepping on before it has begun cancels it.
  video.play().then(followWhilePlaying, () => {});
});

choose(0);
