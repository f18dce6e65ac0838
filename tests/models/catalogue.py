"""The real models: how a photo becomes each one's input, and how closely its outputs must agree with a peer's.

This imports only NumPy and Pillow, so that it also serves on a machine that has a GPU and no peers.
"""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw, ImageFont

PHOTOS = ("chelsea.png", "coffee.png", "astronaut.png", "rocket.jpg")
FLOAT_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Case:
    file: str
    size: tuple[int, int] = (224, 224)  # height, width
    black: object = 0  # the input for a pixel of 0 and of 255: a number, or one for each channel
    white: object = 1
    dtype: str = "float32"
    colours: str = "RGB"  # or BGR, or L for grey
    tolerance: float = FLOAT_TOLERANCE  # in the unit of `difference`
    top_classes: dict[str, int] = field(default_factory=dict)  # by photo
    flat: bool = False
    needs_text: bool = False

    @property
    def name(self):
        return self.file.rpartition(".")[0]

    @property
    def is_8_bit(self):
        return self.dtype != "float32"

    def input(self, photo, size=None):
        """A batch of one, after a bilinear resize without crop. The audio models read it as a spectrogram."""
        height, width = size or self.size
        with Image.open(photo) as image:
            image = image.convert("L" if self.colours == "L" else "RGB").resize((width, height), Image.BILINEAR)
        if self.needs_text:
            draw = ImageDraw.Draw(image)
            draw.rectangle((0, 8, width, 48), "white")
            draw.text((8, 14), "Printed text 2468", "black", ImageFont.load_default(22))
        pixels = np.asarray(image, np.float64).reshape(height, width, -1)[:, :, :: -1 if self.colours == "BGR" else 1]
        x = (self.black + pixels * (np.subtract(self.white, self.black) / 255)).astype(self.dtype)[None]
        x = x.transpose(0, 3, 1, 2) if self.file.endswith(".onnx") else x
        return np.ascontiguousarray(x.reshape(1, -1) if self.flat else x)


def difference(outputs, expected):
    """The worst output's error. Floats: over the largest value. 8-bit: in steps. Labels: the share that differ."""
    assert [(each.shape, each.dtype) for each in outputs] == [(each.shape, each.dtype) for each in expected]
    # An output that is all but zero has no scale of its own: ONNX Runtime's logistic is only good to 1e-7.
    least_scale = min(1, max(np.abs(each).max() for each in expected))
    worst = 0.0
    for got, wanted in zip(outputs, expected):
        errors = np.nan_to_num(np.abs(got.astype(np.float64) - wanted), nan=np.inf)
        if wanted.dtype.kind == "f":
            worst = max(worst, errors.max() / max(np.abs(wanted).max(), least_scale))
        else:
            worst = max(worst, errors.max() if wanted.itemsize == 1 else np.mean(errors > 0))
    return float(worst)


def by_name(*cases):
    return {case.name: case for case in cases}


_SIGNED = {"black": -128, "white": 127, "dtype": "int8"}
_UNSIGNED = {"white": 255, "dtype": "uint8"}
_MOBILENET_V2 = {"tolerance": 15, "top_classes": {"chelsea.png": 286, "coffee.png": 968, "rocket.jpg": 658}}
_MEAN, _STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_IMAGENET = {"black": -_MEAN / _STD, "white": (1 - _MEAN) / _STD}

# The tolerances above 1e-4 are how far LiteRT's own kernel sets differ from each other.
PUBLISHED = by_name(
    Case("vww_96_f32.tflite", (96, 96), top_classes={"astronaut.png": 1, "coffee.png": 0}),
    Case("vww_96_int8.tflite", (96, 96), **_SIGNED, tolerance=4, top_classes={"astronaut.png": 1, "coffee.png": 0}),
    Case("kws_dscnn_int8.tflite", (49, 10), 64, 102, "int8", "L", tolerance=9),
    Case("kws_dscnn_hybrid.tflite", (49, 10), -11, 11, colours="L"),  # its peer runs it on dequantized weights
    Case("person_detect_int8.tflite", (96, 96), **_SIGNED, colours="L", tolerance=4, top_classes={"astronaut.png": 1}),
    Case("micro_speech_int8.tflite", (49, 40), **_SIGNED, colours="L", tolerance=4, flat=True),
    Case("mobilenet_v1_025_128_u8.tflite", (128, 128), **_UNSIGNED, tolerance=19),
    Case("mobilenet_v2_224_u8.tflite", **_UNSIGNED, **_MOBILENET_V2),
    Case("mobilenet_v2_224_int8.tflite", **_UNSIGNED, **_MOBILENET_V2),
    Case("deeplabv3_dm05_u8.tflite", (513, 513), **_UNSIGNED, tolerance=0.088),
    Case("blazeface_short_f16.tflite", (128, 128), -1),
    Case("selfie_seg_f16.tflite", (256, 256)),
    Case("hand_landmark_lite_f16.tflite"),
    Case("ultraface_slim320.onnx", (240, 320), -1),
    Case("yunet_n_320.onnx", (320, 320), white=255, colours="BGR"),
    Case("fastestdet.onnx", (352, 352), colours="BGR"),
    Case("ppocr_v4_det.onnx", (160, 256), -1, needs_text=True),
)
CLASSIFIERS = by_name(
    Case("resnet18.onnx", **_IMAGENET),
    Case("resnet50.onnx", **_IMAGENET),
    *(Case(f"{name}.onnx", black=-1) for name in ("mobilenet_v1", "mobilenet_v2", "mobilenet_v3_small")),
    *(Case(f"{name}.onnx", black=-1) for name in ("efficientnet_b0", "squeezenet1_1")),
)
RECENT_EXPORTS = by_name(
    *(Case(f"{name}.onnx", black=-1) for name in ("convnext_atto", "shufflenet_v2_x1_0", "densenet121"))
)
