"""Running the API guide's own lines."""

import json
import os
import re
import subprocess
import sys
import zipfile

from testkit import files
from tests import ROOT


def run_pipeline(url, token, folder, python=sys.executable, environment=os.environ):
    """Run the guide's Python blocks as one script, in a new folder, and check the release that it downloads."""
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/api/README.md").read_text(), re.DOTALL)
    folder.mkdir()
    (folder / "pipeline.py").write_text("\n".join(blocks))
    (folder / "annotations.txt").write_bytes(files.gaze_table(["kitchen.png"]))
    (folder / "images.zip").write_bytes(files.zipped({"kitchen.png": files.picture(1)}))
    environment = {**environment, "SERVER": url, "TOKEN": token}
    done = subprocess.run([python, "pipeline.py"], cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    with zipfile.ZipFile(folder / "release.zip") as release:
        splits = [name for name in release.namelist() if name.startswith("verbal/")]
        rows = [json.loads(line) for name in splits for line in release.read(name).splitlines()]
    assert [(row["utterance"], row["response"]) for row in rows] == [("Is it boiling?", "Almost.")]
