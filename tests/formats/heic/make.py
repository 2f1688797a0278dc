"""Write the HEIC files beside this one. It needs pillow-heif, since pi-heif only decodes."""

from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from tests.support.colours import HLG, PQ, display_p3_profile, stripes

FOLDER = Path(__file__).parent

# As a phone held upright saves it: on its side, with both HEIF's and EXIF's rotation, a place and Display P3.
pillow_heif.register_heif_opener()
exif = Image.Exif()
exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Make: "Secret camera"})
exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = b"Secret place"
upright = Image.fromarray((stripes(12, size=(96, 128)) * 255).round().astype(np.uint8))
upright.rotate(90, expand=True).save(FOLDER / "phone.heic", exif=exif.tobytes(), icc_profile=display_p3_profile())

for name, primaries, transfer in [("p3", 12, 13), ("hlg", 9, HLG), ("pq", 9, PQ)]:
    samples = (stripes(primaries, transfer, (96, 64)) * 65535).round().astype(np.uint16)
    pillow_heif.from_bytes("RGB;16", (96, 64), samples.tobytes()).save(
        FOLDER / f"{name}.heic",
        quality=95,
        color_primaries=primaries,
        transfer_characteristics=transfer,
        matrix_coefficients=9 if primaries == 9 else 6,
        full_range_flag=1,
    )
