// The picture of "Try it": one of the release's or an uploaded one, with the gaze task's two points if the model reads them.

import { mount as mountPoints } from "../annotation/gaze.js";
import { mountMarkedPicture } from "../annotation/marked_picture.js";

export function mountPicture(form, { getPicture, getPictures, pictureUrl, convert, showErrors, onChange, onShown, onDone }) {
  const [file, gallery] = ["file", "gallery"].map((name) => form.querySelector(`#try-${name}`));
  const search = gallery.querySelector("input");
  // The picture that is shown, with its path in the release unless it was uploaded.
  let shown = { blob: null, media: null };
  const loadMedia = async () => shown.blob;
  const points = form.querySelector(".marking") && mountPoints(form, { loadMedia, onChange, onDone });
  const scene = points ?? mountMarkedPicture(form, loadMedia);
  let loading = null;
  let loads = 0;
  let page = 1;
  let listings = 0;

  async function load(pending, media, marks) {
    const turn = ++loads;
    const { body: blob = null, reasons } = await pending;
    const size = blob && (await createImageBitmap(blob).catch(() => null));
    if (turn !== loads) return;
    const cause = reasons?.detail ?? (blob && !size ? "The picture is damaged." : "");
    showErrors({ picture: cause });
    if (cause || media || !blob) file.value = "";
    // A wrong file leaves the last picture in place. A question must not be left with another question's picture.
    if (cause && !media) return;
    shown = cause ? { blob: null, media: null } : { blob, media };
    await scene.show({ media_url: shown.blob && "shown", width: size?.width, height: size?.height });
    if (turn !== loads) return;
    points?.write(shown.blob ? marks : {});
    onShown();
  }

  const showReleased = (media, marks = {}) => (loading = load(media ? getPicture(media) : {}, media, marks));

  file.addEventListener("change", () => {
    if (!file.files.length) return;
    const body = new FormData();
    body.append("picture", file.files[0]);
    onChange();
    loading = load(convert(body), null, {});
  });

  function thumbnail({ name, media }) {
    const button = Object.assign(document.createElement("button"), { type: "button", title: name });
    button.append(Object.assign(new Image(), { src: pictureUrl(media), alt: name }));
    button.addEventListener("click", async () => {
      onChange();
      await showReleased(media);
      form.querySelector(".stage").scrollIntoView({ block: "nearest" });
      points?.focus();
    });
    return button;
  }

  async function list(wanted) {
    const turn = ++listings;
    const { body, reasons } = await getPictures({ search: search.value, page: Math.max(wanted, 1) });
    if (turn !== listings) return;
    page = body?.page ?? page;
    gallery.querySelector(".choices").replaceChildren(...(body?.pictures ?? []).map(thumbnail));
    const count = body?.pictures.length ? `Page ${page} of ${body.pages}` : "No picture has that name.";
    gallery.querySelector("[role=status]").textContent = reasons?.detail ?? count;
  }

  let typing = null;
  gallery.addEventListener("toggle", () => gallery.open && list(page));
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => list(1), 250);
  });
  for (const button of gallery.querySelectorAll("[data-turn]")) {
    button.addEventListener("click", () => list(page + Number(button.dataset.turn)));
  }
  form.querySelector("#try-clear")?.addEventListener("click", () => {
    points.write({});
    points.focus();
    onChange();
  });

  return {
    showReleased,
    loaded: () => loading,
    read() {
      const { eye = null, gaze = null } = points?.read() ?? {};
      return { media: shown.media, picture: shown.media ? null : shown.blob, eye, gaze };
    },
  };
}
