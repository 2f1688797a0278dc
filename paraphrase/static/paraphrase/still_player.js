// Plays a dialog's stills, with the video player's interface.

const STILL_MS = 700;

export function stillPlayer(image, urls, onFrame) {
  let timer = null;

  async function put(frame) {
    image.src = urls[frame];
    await image.decode().catch(() => {});
    if (image.getAttribute("src") === urls[frame]) onFrame(frame, image.naturalWidth / image.naturalHeight);
  }

  function show(frame) {
    clearInterval(timer);
    put(frame);
  }

  return {
    ready: Promise.resolve(16 / 9),
    element: image,
    show,
    play([first, last], from) {
      let frame = from;
      show(frame);
      timer = setInterval(() => put((frame = frame < last ? frame + 1 : first)), STILL_MS);
    },
    close() {
      clearInterval(timer);
      image.removeAttribute("src");
    },
  };
}
