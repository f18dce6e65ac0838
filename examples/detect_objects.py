"""Draw a box around each object that FastestDet finds in a photo.

    python examples/detect_objects.py fastestdet.onnx photo.jpg boxes.png

The model is example/onnx-runtime/FastestDet.onnx of github.com/dog-qiuqiu/FastestDet.
"""

import argparse

import numpy as np
from PIL import ImageDraw, ImageFont

import acl.graph
from acl.core import AclError
from acl.graph.photos import Preprocessing, read_photo

COCO_CLASSES = (  # noqa: SIM905
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,parking meter,"
    "bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,suitcase,frisbee,"
    "skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,"
    "cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,"
    "refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
).split(",")
MAX_OVERLAP = 0.45


def decode(grid: np.ndarray, threshold: float) -> list[tuple[float, int, np.ndarray]]:
    """(score, class, box) from the best down. A box is left, top, right and bottom, as shares of the photo."""
    # Each cell holds how sure it is of an object, the box's offset and size, and a probability for each class.
    scores = grid[0] ** 0.6 * grid[5:].max(axis=0) ** 0.4
    found = []
    for row, column in np.argwhere(scores > threshold):
        cell = grid[:, row, column]
        centre = (np.tanh(cell[1:3]) + np.array([column, row])) / scores.shape[::-1]
        size = 1 / (1 + np.exp(-cell[3:5]))
        box = np.concatenate([centre - size / 2, centre + size / 2]).clip(0, 1)
        found.append((float(scores[row, column]), int(cell[5:].argmax()), box))
    kept = []
    for score, kind, box in sorted(found, key=lambda each: -each[0]):
        if all(kind != other or overlap(box, better) <= MAX_OVERLAP for _, other, better in kept):
            kept.append((score, kind, box))
    return kept


def overlap(a: np.ndarray, b: np.ndarray) -> float:
    """Intersection over union."""
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)


def main(arguments: argparse.Namespace) -> None:
    photo = read_photo(arguments.photo)
    with acl.graph.load(arguments.model, arguments.target) as model:
        (grid,) = model.run(Preprocessing(bgr=True).apply(photo, model.inputs[0]))
    draw, font = ImageDraw.Draw(photo), ImageFont.load_default(max(14, photo.height // 25))
    for score, kind, box in decode(grid[0], arguments.threshold):
        corners = np.rint(box * np.tile(photo.size, 2)).astype(int).tolist()
        label = f"{COCO_CLASSES[kind]} {score:.2f}"
        print(label, corners)
        draw.rectangle(corners, outline="lime", width=3)
        draw.text((corners[0] + 6, corners[1] + 4), label, "lime", font, stroke_width=2, stroke_fill="black")
    photo.save(arguments.output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "photo", "output"):
        parser.add_argument(name)
    parser.add_argument("--target", default="auto", help="auto, neon, cl or gles")
    parser.add_argument("--threshold", type=float, default=0.65, help="the lowest score that gets a box")
    try:
        main(parser.parse_args())
    except (AclError, OSError) as error:
        parser.exit(1, f"error: {error}\n")
