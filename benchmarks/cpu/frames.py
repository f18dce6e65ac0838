"""Time the preparation of a 720p frame beside OpenCV's resize and blobFromImage, and suppression beside its own.

python -m benchmarks.cpu.frames
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
import skimage.data

from acl.graph import TensorSpec
from acl.graph.vision import Preprocessing, non_max_suppression

from .feeds import detections
from .output import markdown_table, new_document, new_parser, save
from .workers import interleave

SIDES = 224, 320, 416, 640
CALLS = 20
TOLERANCE = 0.5 / 255  # on average: OpenCV rounds and clamps colours before it resizes, and rounds again after


def with_opencv(frame: np.ndarray, steps: Preprocessing, side: int) -> np.ndarray:
    pixels = cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_NV12) if steps.pixel_format == "nv12" else frame
    height = round(side * pixels.shape[0] / pixels.shape[1]) if steps.letterbox else side
    pixels, top = cv2.resize(pixels, (side, height)), (side - height) // 2
    if steps.letterbox:
        pixels = cv2.copyMakeBorder(pixels, top, side - height - top, 0, 0, cv2.BORDER_CONSTANT, value=[steps.fill] * 3)
    return cv2.dnn.blobFromImage(pixels, 1 / 255, swapRB=True)


def seconds(call: Callable[[], object], opencv_threads: int) -> float:
    cv2.setNumThreads(opencv_threads)
    call()
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def compare(job: str, ours: Callable[[], object], theirs: Callable[[], object], rounds: int) -> dict[str, Any]:
    cores = len(os.sched_getaffinity(0))
    turns = {"acl": (ours, 1), "OpenCV, 1 thread": (theirs, 1), "OpenCV, all cores": (theirs, cores)}
    timings = interleave({title: partial(seconds, *turn) for title, turn in turns.items()}, rounds)
    return {"job": job, "median_ms": {title: timing.median * 1e3 for title, timing in timings.items()}}


def frames() -> dict[str, np.ndarray]:
    bgr = cv2.resize(skimage.data.chelsea()[:, :, ::-1], (1280, 720))
    luma, blue, red = np.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420), [720, 900])
    return {"bgr": bgr, "nv12": np.vstack([luma, np.dstack([blue, red]).reshape(360, 1280)])}


def compare_suppression(rounds: int) -> dict[str, Any]:
    feed = detections(20, np.random.default_rng(0))
    boxes, scores, classes = feed["boxes"][0], feed["scores"][0].max(axis=0), feed["scores"][0].argmax(axis=0)
    ours = partial(non_max_suppression, boxes, scores, classes, min_score=0.25)
    with_sides = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    theirs = partial(cv2.dnn.NMSBoxesBatched, with_sides, scores, classes, 0.25, 0.45)
    if list(ours()) != list(theirs()):
        sys.exit("suppression keeps other boxes than OpenCV's")
    return compare("suppression, 2,100 boxes", ours, theirs, rounds)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--rounds", default=11, type=int)
    options, rows = parser.parse_args(), []
    for pixel_format, frame in frames().items():
        for letterbox in False, True:
            for side in SIDES:
                steps = Preprocessing(pixel_format=pixel_format, letterbox=letterbox)
                spec = TensorSpec("image", (1, 3, side, side), np.dtype(np.float32))
                ours, theirs = partial(steps.apply, frame, spec), partial(with_opencv, frame, steps, side)
                job = f"{pixel_format.upper()} to {side} x {side}{', letterbox' * letterbox}"
                if (error := abs(ours() - theirs()).mean()) > TOLERANCE:
                    sys.exit(f"{job} differs from OpenCV's by {error * 255:.1f} levels")
                rows.append(compare(job, ours, theirs, options.rounds))
    rows.append(compare_suppression(options.rounds))
    save(new_document(rows), options.json)
    lines = []
    for row in rows:
        own, *peers = times = list(row["median_ms"].values())
        lines.append([row["job"], *(f"{each:.3f}" for each in times), f"{min(peers) / own:.2f}x"])
    print(markdown_table([f"ms, OpenCV {cv2.__version__}", *rows[0]["median_ms"], "Over the faster"], lines))


if __name__ == "__main__":
    main()
