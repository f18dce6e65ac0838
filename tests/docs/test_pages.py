"""The manual's Python blocks run, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
PAGES = [page for pattern in ("*.md", "docs/*.md", "examples/*.md", "packages/*/*.md") for page in ROOT.glob(pattern)]
# The names that the pages use for a reader's own files.
ALIASES = {
    "model.onnx": "resnet18.onnx",
    "net.onnx": "resnet18.onnx",
    "model.tflite": "mobilenet_v2_224_u8.tflite",
    "cat.png": "chelsea.png",
    "labels.txt": "imagenet_labels_1001.txt",
}


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def program(page):
    """The page's `python` blocks, each on its own line numbers. Signatures and fragments are fenced as `py`."""
    lines = []
    for token in tokens(page):
        if token.type == "fence" and token.info == "python":
            lines += [""] * (token.map[0] + 1 - len(lines)) + token.content.splitlines()
    return "\n".join(lines)


def each(pages):
    return pytest.mark.parametrize("page", sorted(pages), ids=lambda page: str(page.relative_to(ROOT)))


@pytest.mark.slow
@each(filter(program, PAGES))
def test_python_blocks_run(page, tmp_path, models_dir, photos_dir, classifiers_dir):
    files = {path.name: path for folder in (models_dir, photos_dir, classifiers_dir) for path in folder.iterdir()}
    for name, path in (files | {alias: files[name] for alias, name in ALIASES.items()}).items():
        (tmp_path / name).symlink_to(path)
    Image.open(files["chelsea.png"]).save(tmp_path / "photo.jpg")
    script = tmp_path / f"{page.stem}_page.py"
    script.write_text(program(page))
    result = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@each(PAGES)
def test_relative_links_lead_to_files(page):
    links = [child.attrGet("href") or child.attrGet("src") for token in tokens(page) for child in token.children or ()]
    paths = [link.partition("#")[0] for link in links if link and not re.match(r"\w+:", link)]
    assert [path for path in paths if not (page.parent / path).exists()] == []
