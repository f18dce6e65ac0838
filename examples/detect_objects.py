"""Draw a box around each object that FastestDet finds in a photo or a video.

    python examples/detect_objects.py fastestdet.onnx photo.jpg boxes.png
    python examples/detect_objects.py fastestdet.onnx street.mp4 boxes.mp4

The model is example/onnx-runtime/FastestDet.onnx of github.com/dog-qiuqiu/FastestDet. A video needs OpenCV to read and
write it: pip install opencv-python-headless
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import acl.graph
from acl.core import AclError
from acl.graph.photos import read_photo
from acl.graph.vision import Preprocessing, non_max_suppression

COCO_CLASSES = (  # noqa: SIM905
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,parking meter,"
    "bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,suitcase,frisbee,"
    "skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,"
    "cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,"
    "refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
).split(",")
VIDEO_CODECS = {".mp4": "mp4v", ".avi": "MJPG"}
PREPROCESSING = Preprocessing(bgr=True, pixel_format="bgr")  # the model takes blue first, and so OpenCV gives it

Objects = list[tuple[str, list[int]]]  # each one's label, and its left, top, right and bottom


def detect(model: acl.graph.Model, picture: Image.Image | np.ndarray, threshold: float) -> Objects:
    [spec] = model.inputs
    [[grid]] = model.run(PREPROCESSING.apply(picture, spec))
    # Each cell holds how sure it is of an object, the box's offset and size, and a probability for each class.
    (_, rows, columns), cells = grid.shape, grid.reshape(len(grid), -1).T
    scores, classes = cells[:, 0] ** 0.6 * cells[:, 5:].max(axis=1) ** 0.4, cells[:, 5:].argmax(axis=1)
    centres = (np.tanh(cells[:, 1:3]) + np.indices((rows, columns))[::-1].reshape(2, -1).T) / (columns, rows)
    halves = 0.5 / (1 + np.exp(-cells[:, 3:5]))
    boxes = np.hstack([centres - halves, centres + halves]) * np.tile(spec.shape[:1:-1], 2)
    kept = non_max_suppression(boxes, scores, classes, min_score=threshold)
    corners = np.rint(PREPROCESSING.to_frame(boxes[kept], picture, spec)).astype(int).tolist()
    return [(f"{COCO_CLASSES[classes[index]]} {scores[index]:.2f}", box) for index, box in zip(kept, corners)]


def drawn_on(image: Image.Image, objects: Objects) -> Image.Image:
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(max(14, image.height // 25))
    for label, corners in objects:
        draw.rectangle(corners, outline="lime", width=3)
        draw.text((corners[0] + 6, corners[1] + 4), label, "lime", font, stroke_width=2, stroke_fill="black")
    return image


def mark_photo(model: acl.graph.Model, source: Path, output: Path, threshold: float) -> None:
    photo = read_photo(source)
    objects = detect(model, photo, threshold)
    for label, corners in objects:
        print(label, corners)
    drawn_on(photo, objects).save(output)


def mark_video(model: acl.graph.Model, source: Path, output: Path, threshold: float) -> None:
    import cv2

    video = cv2.VideoCapture(str(source))
    has_frame, frame = video.read()
    if not has_frame:
        raise OSError(f"cannot read the video '{source}'")
    codec, number = cv2.VideoWriter.fourcc(*VIDEO_CODECS[output.suffix.lower()]), 0
    writer = cv2.VideoWriter(str(output), codec, video.get(cv2.CAP_PROP_FPS) or 25, frame.shape[1::-1])
    if not writer.isOpened():
        raise OSError(f"cannot write the video '{output}'")
    while has_frame:
        objects = detect(model, frame, threshold)
        for label, corners in objects:
            print(f"frame {number}:", label, corners)
        writer.write(np.asarray(drawn_on(Image.fromarray(frame), objects)))  # lime is the same in either order
        (has_frame, frame), number = video.read(), number + 1
    writer.release()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("source", type=Path, help="a photo or a video")
    parser.add_argument("output", type=Path, help=f"a photo, or for a video {' or '.join(VIDEO_CODECS)}")
    parser.add_argument("--target", default="auto", help="auto, neon, cl or gles")
    parser.add_argument("--threshold", type=float, default=0.65, help="the lowest score that gets a box")
    arguments = parser.parse_args()
    mark = mark_video if arguments.output.suffix.lower() in VIDEO_CODECS else mark_photo
    try:
        if arguments.output.exists() and arguments.source.exists() and arguments.output.samefile(arguments.source):
            raise OSError("the output would replace the source")
        with acl.graph.load(arguments.model, arguments.target) as detector:
            mark(detector, arguments.source, arguments.output, arguments.threshold)
    except (AclError, OSError, ImportError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
