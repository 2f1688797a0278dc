// The picture, with a dot on the speaker's eyes and a line to what they look at.

export function mountMarkedPicture(root, loadMedia) {
  const part = (id) => root.querySelector(`#${id}`);
  let current = null;

  function drawMarks({ width, height, eye, gaze }, visible) {
    const inPixels = ([x, y]) => [x * width, y * height];
    const place = (group, [x, y]) => {
      for (const path of group.querySelectorAll("path")) path.setAttribute("d", `M${x} ${y}h.01`);
    };
    part("eye").toggleAttribute("hidden", !(visible && eye));
    part("gaze").toggleAttribute("hidden", !(visible && eye && gaze));
    if (!visible || !eye) return;
    part("marks").setAttribute("viewBox", `0 0 ${width} ${height}`);
    place(part("eye"), inPixels(eye));
    if (!gaze) return;
    place(part("gaze"), inPixels(gaze));
    const [[x1, y1], [x2, y2]] = [inPixels(eye), inPixels(gaze)];
    for (const line of part("gaze").querySelectorAll("line")) {
      for (const [name, value] of Object.entries({ x1, y1, x2, y2 })) line.setAttribute(name, value);
    }
  }

  // Decoded before it is shown, so that no frame has the new marks on the old picture.
  async function decoded(url, options) {
    const blob = await loadMedia(url, options);
    if (!blob) return null;
    const picture = part("picture").cloneNode();
    picture.src = URL.createObjectURL(blob);
    return picture.decode().then(() => picture, () => null);
  }

  async function show(item, options) {
    current = item;
    const picture = item.media_url && (await decoded(item.media_url, options));
    if (current !== item) return;
    if (picture) {
      URL.revokeObjectURL(part("picture").src);
      part("picture").replaceWith(picture);
    }
    part("picture").hidden = !picture;
    part("picture-failed").hidden = Boolean(picture || !item.media_url);
    drawMarks(item, Boolean(picture));
  }

  // For a task in which the worker places the marks.
  function mark(points) {
    drawMarks(Object.assign(current, points), !part("picture").hidden);
  }

  // Without a time limit, or a slow line could never bring the picture that a submit waits for.
  part("reload-picture").addEventListener("click", () => show(current, { signal: null }));
  return { show, mark, lacksPicture: () => !part("picture-failed").hidden };
}
