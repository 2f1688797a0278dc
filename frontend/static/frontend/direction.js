// The direction of users' text, which is that of most of its letters. A browser goes by the first letter alone.

const LETTER = /\p{L}/gu;
// The blocks that Unicode sets aside for scripts that run from right to left.
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;

// As the template filter `direction`: "auto" wherever the first letter is right, so that paragraphs may still differ.
function directionOf(text) {
  const sides = (text.match(LETTER) ?? []).map((letter) => (RIGHT_TO_LEFT.test(letter) ? "rtl" : "ltr"));
  const others = sides.filter((side) => side !== sides[0]);
  return others.length * 2 > sides.length ? others[0] : "auto";
}

export function orient(element) {
  element.dir = directionOf(element.value ?? element.textContent);
}

export function orientAll(root) {
  root.querySelectorAll("[dir]").forEach(orient);
}
