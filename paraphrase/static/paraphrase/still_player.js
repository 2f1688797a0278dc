// Plays a dialog's stills, with the video player's interface.

const STILL_MS = 700;

export function stillPlayer(image, blobs, onFrame) {
  const urls = blobs.map((blob) => URL.createObjectURL(blob));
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
    show,
    play([first, last], from) {
      let frame = from;
      show(frame);
      timer = setInterval(() => put((frame = frame < last ? frame + 1 : first)), STILL_MS);
    },
    close() {
      clearInterval(timer);
      image.removeAttribute("src");
      urls.forEach((url) => URL.revokeObjectURL(url));
    },
  };
}
