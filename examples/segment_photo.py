"""Tint each object that the 8-bit DeepLabV3 finds in a photo.

    python examples/segment_photo.py deeplabv3_dm05_u8.tflite photo.jpg mask.png

The model is deeplabv3_mnv2_dm05_pascal_quant.tflite of github.com/google-coral/test_data.
"""

import argparse

import numpy as np
from PIL import Image, ImageColor

import acl.graph
from acl.core import AclError
from acl.graph.photos import Preprocessing, read_photo

PASCAL_CLASSES = (  # noqa: SIM905
    "background,aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,dining table,dog,horse,motorbike,person,"
    "potted plant,sheep,sofa,train,tv"
).split(",")
# Steps of the golden angle keep the hues of neighbouring classes apart. The background is black.
COLOURS = np.uint8([(0, 0, 0), *(ImageColor.getrgb(f"hsv({137 * kind % 360},100%,100%)") for kind in range(1, 21))])


def main(arguments: argparse.Namespace) -> None:
    photo = read_photo(arguments.photo)
    with acl.graph.load(arguments.model, arguments.target) as model:
        (classes,) = model.run(Preprocessing().apply(photo, model.inputs[0]))
    for name, share in zip(PASCAL_CLASSES, np.bincount(classes.ravel()) / classes.size):
        if share >= 0.01:
            print(f"{name} {share:.0%}")
    mask = Image.fromarray(COLOURS[classes[0]]).resize(photo.size, Image.Resampling.NEAREST)
    Image.blend(photo, mask, 0.5).save(arguments.output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "photo", "output"):
        parser.add_argument(name)
    parser.add_argument("--target", default="auto", help="auto, neon, cl or gles")
    try:
        main(parser.parse_args())
    except (AclError, OSError) as error:
        parser.exit(1, f"error: {error}\n")
