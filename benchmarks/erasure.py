"""Erasing one picture beside a freeze, at 330,000 answers with a release and an export: python -m benchmarks.erasure"""

import argparse
import hashlib
import io
import random
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from PIL import Image

from benchmarks.deployments import running_server
from benchmarks.scale import measure_job
from benchmarks.tables import table_header, yes_or_no
from testkit.generated_vfd import ANSWERS, write_vfd_files
from testkit.lab import Lab


def zip_of_pictures(paths: list[str]) -> bytes:
    """Return a zip with a small JPEG of noise under each path."""
    rng, packed = random.Random(0), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path in paths:
            cells = Image.frombytes("RGB", (12, 9), rng.randbytes(12 * 9 * 3))
            with archive.open(path, "w") as file:
                cells.resize((64, 48), Image.Resampling.BICUBIC).save(file, "JPEG")
    return packed.getvalue()


def measure(database: str, answers: int) -> bool:
    """Print one deployment's row, and return whether erasing took no longer than freezing."""
    with running_server(database) as (server, _), tempfile.TemporaryDirectory() as folder:
        marks, table = write_vfd_files(Path(folder), answers / ANSWERS)
        paths = [line.partition(",")[0] for line in marks.read_text().splitlines()]
        lab = Lab(server.admin, language="ja")
        lab.wait(lab.upload("gazefollow", marks.read_bytes(), zip_of_pictures(paths)).json(), seconds=7200)
        lab.wait(lab.upload("vfd", table.read_bytes()).json(), seconds=7200)
        (picture,) = lab.api.get(f"projects/{lab.project}/pictures/?path={paths[len(paths) // 2]}")["results"]
        address = f"pictures/{picture['id']}/erase/"
        stored = lab.api.request("GET", f"pictures/{picture['id']}/media/").content
        # This sketches every picture, so that the freeze is timed at its quickest.
        while lab.api.get(address)["not_compared"]:
            print("Sketching the pictures", file=sys.stderr, flush=True)

        wish = {"project": lab.project, "name": "v1"}
        frozen, freezing, _ = measure_job(server, lab, lambda: lab.api.post("releases/", wish))
        lab.wait(lab.api.post("exports/", {"release": frozen["release"], "format": "jsonl"}), seconds=7200)
        media = server.folder / "data/media"
        copies = [*media.rglob(f"{hashlib.sha256(stored).hexdigest()}*"), *media.rglob("export.zip")]
        assert len(copies) == 2, copies

        began = time.monotonic()
        lab.api.get(address)
        asked = time.monotonic()
        _, _, megabytes = measure_job(server, lab, lambda: lab.api.post(address, {"confirm": True}))
        erasing = time.monotonic() - asked
        assert not any(path.exists() for path in copies)
        assert "ok       Erasures" in server.output_of("doctor")
    figures = f"{freezing:.1f} | {asked - began:.1f} | {erasing:.1f} | {megabytes:.0f}"
    print(f"| {database} | {answers:,} | {figures} | {yes_or_no(erasing <= freezing)} |", flush=True)
    return erasing <= freezing


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=330_000)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], help="only this one")
    args = parser.parse_args()
    print(table_header("Database", "Answers", "Freeze, s", "Preview, s", "Request and job, s", "MB", "Met"))
    met = [measure(name, args.answers) for name in ([args.database] if args.database else ["sqlite", "postgresql"])]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
