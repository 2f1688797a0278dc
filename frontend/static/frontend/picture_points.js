// Turning presses and arrow keys into points on a picture, as [x, y] in fractions of its size.

// In pixels on the screen: how near a press takes hold of a point, and how near it repeats the last press.
export const REACH = 22;
export const SAME_SPOT = 5;
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// As fractions of the picture's longer side.
const STEP = 0.02;
const SMALL_STEP = 0.004;

export const withinPicture = (point) => point.map((part) => Math.round(Math.min(Math.max(part, 0), 1) * 1e4) / 1e4);

// The picture is centred in the stage at the largest size that fits.
export function locate(stage, item, { clientX, clientY }) {
  const box = stage.getBoundingClientRect();
  const scale = Math.min(box.width / item.width, box.height / item.height);
  const [width, height] = [item.width * scale, item.height * scale];
  const x = 0.5 + (clientX - box.left - box.width / 2) / width;
  const y = 0.5 + (clientY - box.top - box.height / 2) / height;
  return { point: [x, y], pixelsTo: (to) => (to ? Math.hypot((to[0] - x) * width, (to[1] - y) * height) : Infinity) };
}

export function nudged([x, y], item, { key, shiftKey }) {
  const [across, down] = ARROWS[key];
  const length = (shiftKey ? SMALL_STEP : STEP) * Math.max(item.width, item.height);
  return [x + (across * length) / item.width, y + (down * length) / item.height];
}
