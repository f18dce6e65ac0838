"""The example that scores a folder, on a local cluster."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "score_folder_dask.py"


def test_two_workers_score_every_photo_that_can_be_read(models_dir, photos_dir, tmp_path):
    for name, copy in (("chelsea.png", "a, cat.PNG"), ("coffee.png", "c.png"), ("rocket.jpg", "d.jpg")):
        shutil.copy(photos_dir / name, tmp_path / copy)
    (tmp_path / "b.jpg").write_text("no photo")
    (tmp_path / "notes.txt").write_text("no photo either")
    command = [sys.executable, EXAMPLE, models_dir / "mobilenet_v2_224_u8.tflite", tmp_path, "--workers", "2"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    rows = list(csv.DictReader(result.stdout.splitlines()))
    found = {Path(row["photo"]).name: row["class"] for row in rows}
    assert found == {"a, cat.PNG": "286", "b.jpg": "", "c.png": "968", "d.jpg": "658"}, result.stderr
    assert "is not an image" in rows[1]["error"]
    assert result.returncode == 1
