"""The seeded inputs of the jobs whose shapes change. Each list starts with the job's untimed first call."""

# ruff: noqa: RUF001, since the phonemes are written in IPA

import json
import textwrap
from collections.abc import Generator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .engines import Feed

# Yields each call's inputs, and is sent that call's outputs.
Stream = Generator[Feed, list[np.ndarray], None]

TEXT = (
    "The harbour was quiet that morning, and the ferry left ten minutes late because of the fog. "
    "By noon 240 passengers had crossed, most of them on their way to the market in the old town. "
)
PHONEMES = [
    "ðə fˈɛɹi lˈɛft tˈɛn mˈɪnɪts lˈeɪt.",
    "ɡˈʊd mˈɔːɹnɪŋ.",
    "ðə hˈɑːɹbɚ wʌz kwˈaɪət ðæt mˈɔːɹnɪŋ, bɪkˈʌz ʌvðə fˈɑːɡ.",
    "plˈiːz hæv jʊɹ tˈɪkɪts ɹˈɛdi.",
    "mˈoʊst ʌv ðɛm wɜːɹ ˌɔn ðɛɹ wˈeɪ tə ðə mˈɑːɹkɪt.",
    "ɪz ðɪs sˈiːt tˈeɪkən?",
]


def in_order(feeds: list[Feed]) -> Stream:
    for feed in feeds:  # noqa: UP028, since a list's iterator cannot be sent the outputs
        yield feed


def token_feed(tokens: np.ndarray) -> Feed:
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}


def saved_feed(model: Path) -> Feed:
    """The inputs that were saved when the model was exported."""
    return dict(np.load(model.with_suffix(".npz")))


def sentence(length: int, random: np.random.Generator) -> Feed:
    start, end, words = 101, 102, (1996, 12000)
    return token_feed(np.array([[start, *random.integers(*words, length - 2), end]]))


def sentences(_: Path) -> Stream:
    """200 sentences of 40 lengths from 5 to 59 tokens, of which the shorter are the more common."""
    random = np.random.default_rng(0)
    lengths = np.array([*range(5, 37), *range(38, 60, 3)])
    odds = np.exp(-(np.log(lengths / 20) ** 2))
    chosen = random.permutation([*lengths, *random.choice(lengths, 160, p=odds / odds.sum())])
    return in_order([sentence(length, random) for length in [20, *chosen]])


def next_token(feed: Feed, logits: np.ndarray) -> Feed:
    """A decoder's inputs after `feed`, but for its cache."""
    return {
        "input_ids": logits.argmax(axis=-1),
        "attention_mask": np.ones((1, feed["attention_mask"].size + 1), np.int64),
        "position_ids": feed["position_ids"] + 1,
    }


def greedy_tokens(model: Path) -> Stream:
    """32 tokens after a prompt, each step fed the cache that the one before returned."""
    feed = saved_feed(model)
    cache_names = [name for name in feed if name.startswith("past")]
    for _ in range(1 + 32):
        logits, *cache = yield feed
        feed = next_token(feed, logits) | dict(zip(cache_names, cache, strict=True))


def printed(text: str, height: int, width: int, font_size: int) -> np.ndarray:
    image = Image.new("L", (width, height), "white")
    ImageDraw.Draw(image).text((6, 4), text, "black", ImageFont.load_default(font_size), spacing=font_size)
    return np.asarray(image, np.float32) / 127.5 - 1


def image_feed(pixels: np.ndarray) -> Feed:
    return {"x": np.tile(pixels, (1, 3, 1, 1))}


def printed_lines(height: int) -> list[np.ndarray]:
    """One line, and then 60 of different widths from 64 to 640."""
    widths = np.random.default_rng(0).choice(np.setdiff1d(np.arange(64, 641), 320), 60, replace=False)
    line = printed(TEXT, height, 2400, height * 2 // 3)
    return [line[:, 28 * index :][:, :width] for index, width in enumerate([320, *widths])]


def colour_lines(_: Path) -> Stream:
    return in_order(list(map(image_feed, printed_lines(48))))


def grey_lines(_: Path) -> Stream:
    return in_order([{"line": line[None, None].copy()} for line in printed_lines(32)])


def sound_chunk() -> Feed:
    """36 ms of a tone in noise, at the start of a stream."""
    sound = 0.3 * np.sin(np.arange(576) / 18) + 0.02 * np.random.default_rng(0).standard_normal(576)
    return {"input": np.float32([sound]), "state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16000)}


def pages(_: Path) -> Stream:
    """20 pages of different sizes, whose sides are multiples of 32 from 320 to 960."""
    sides = range(320, 961, 32)
    sizes = [(height, width) for height in sides for width in sides if (height, width) != (640, 640)]
    chosen = [(640, 640), *np.random.default_rng(0).permutation(sizes)[:20].tolist()]
    page = printed(textwrap.fill(TEXT * 12, 100), 960, 960, 20)
    return in_order([image_feed(page[:height, :width]) for height, width in chosen])


def utterances(model: Path) -> Stream:
    """5 sentences of different lengths. The model computes the length of each one's sound."""
    table = json.loads(model.with_suffix(".json").read_text(encoding="utf-8"))["phoneme_id_map"]
    rows = [[number for sign in f"^{sentence}$" for number in (table[sign][0], 0)] for sentence in PHONEMES]
    scales = np.float32([0, 1, 0])  # noise, length, noise of the durations
    return in_order([{"input": np.array([r]), "input_lengths": np.array([len(r)]), "scales": scales} for r in rows])


def detections(objects: int, random: np.random.Generator) -> Feed:
    """A detector's raw output: faint boxes everywhere, and a cluster of 10 confident ones on each object."""
    anchors, classes, cluster = 2100, 80, 10
    corners, sides = random.uniform(0, 240, (anchors, 2)), random.uniform(16, 80, (anchors, 2))
    boxes = np.hstack([corners, corners + sides])
    scores = random.random((classes, anchors), np.float32) * 0.02
    for members in random.choice(anchors, (objects, cluster), replace=False):
        boxes[members] = boxes[members[0]] + random.uniform(-0.05, 0.05, (cluster, 4)) * sides[members[0]].min()
        scores[min(random.geometric(0.2), classes) - 1, members] = random.uniform(0.3, 0.95, cluster)
    return {"boxes": boxes[None].astype(np.float32), "scores": scores[None]}


def frames(_: Path) -> Stream:
    """100 frames that show from 0 to 39 objects."""
    random = np.random.default_rng(0)
    counts = random.permutation([*range(40), *random.integers(0, 12, 60)])
    return in_order([detections(objects, random) for objects in [5, *counts]])
