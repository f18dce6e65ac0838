"""Seeded inputs for measuring quantizers. The two sets of a model share no photo or sentence."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import skimage.data
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont, ImageOps
from tokenizers import Tokenizer

from acl.graph import TensorSpec
from acl.graph.photos import read_photo
from acl.graph.vision import Preprocessing

from .engines import Feed
from .feeds import token_feed

COUNT = 32
# Of scikit-image's photos, for calibration and for measuring. Each has a person, colour and grey.
PHOTOS = (
    ("astronaut.png", "coffee.png", "motorcycle_left.png", "ihc.png", "brick.png", "hubble_deep_field.jpg", "page.png"),
    ("camera.png", "chelsea.png", "rocket.jpg", "retina.jpg", "coins.png", "grass.png", "text.png"),
)


def sentences(held_out: bool) -> list[str]:
    """From Python's own manual, whose topics are dealt out to the two sets."""
    text = " ".join(" ".join(topics[name] for name in sorted(topics)[held_out::2]).split())
    found = sorted(set(re.findall(r"(?<=\. )[A-Z][a-z ,]{30,240}\.", text)))
    found = [each for each in found if not held_out or each not in sentences(False)]
    return [found[index * len(found) // COUNT] for index in range(COUNT)]


def crops(held_out: bool) -> list[Image.Image]:
    random, photos = np.random.default_rng(held_out), []
    for index in range(COUNT):
        photo = read_photo(Path(skimage.data.__file__).with_name(PHOTOS[held_out][index % len(PHOTOS[held_out])]))
        size = np.array(photo.size) * random.uniform(0.6, 1, 2)
        corner = (photo.size - size) * random.random(2)
        photo = photo.crop((*corner, *corner + size))
        photos.append(ImageOps.mirror(photo) if random.integers(2) else photo)
    return photos


def lettered(held_out: bool) -> list[Image.Image]:
    """The crops, with lines of text on them."""
    random, photos = np.random.default_rng(2 + held_out), [photo.resize((320, 320)) for photo in crops(held_out)]
    for photo, sentence in zip(photos, sentences(held_out)):
        for line, top in enumerate(range(10, 290, 70)):
            font, (ink, edge) = ImageFont.load_default(random.integers(14, 34)), random.permutation(["black", "white"])
            place = random.integers(0, 100), top + random.integers(0, 20)
            ImageDraw.Draw(photo).text(place, sentence[7 * line :][:18], ink, font, stroke_width=2, stroke_fill=edge)
    return photos


def images(
    photos: Callable[[bool], list[Image.Image]], steps: Preprocessing, spec: TensorSpec, held_out: bool
) -> list[Feed]:
    return [{spec.name: steps.apply(photo, spec)} for photo in photos(held_out)]


def tokens(_: TensorSpec, held_out: bool) -> list[Feed]:
    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.padding = None
    encoder = tokenizer.compile()
    return [token_feed(np.array([encoder.encode(sentence).ids], np.int64)) for sentence in sentences(held_out)]


IMAGENET = Preprocessing(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
SETS: dict[str, Callable[[TensorSpec, bool], list[Feed]]] = {
    "yunet_n_320": partial(images, crops, Preprocessing(std=(1 / 255,), bgr=True)),
    "fastestdet": partial(images, crops, Preprocessing(bgr=True)),
    "ppocr_v4_det": partial(images, lettered, Preprocessing(mean=(0.5,), std=(0.5,), size=(320, 320))),
    "resnet50": partial(images, crops, IMAGENET),
    "minilm": tokens,
}
