import shutil
import subprocess
import sys
from pathlib import Path

import simulator


def test_the_fingerprint_follows_the_code_and_data_of_every_sub_package(tmp_path):
    copy = shutil.copytree(Path(simulator.__file__).parent, tmp_path / "simulator")
    code = "from simulator.pipeline.writer import fingerprint; print(fingerprint([]))"
    seen = [subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)]
    for name in ("navigation/route_planning.py", "dialogs/templates.toml"):
        with (copy / name).open("a") as file:
            file.write("# Changed.\n")
        seen.append(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path))
    assert len(set(seen)) == 3
