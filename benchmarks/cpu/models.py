"""The models that are timed: their files, their inputs and how closely engines must agree on them."""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
from PIL import Image

CLASSIFIERS, PUBLISHED = "ACL_TEST_CLASSIFIERS", "ACL_TEST_MODELS"


@dataclass(frozen=True)
class Model:
    folder_variable: str
    file: str
    shape: tuple[int, int, int, int] = (1, 3, 224, 224)
    dtype: str = "float32"
    input_range: tuple[float, float] = (-1, 1)
    tolerance: float = 1e-4  # in the unit of `difference`; for 8-bit models, how far LiteRT's own kernel sets differ

    @property
    def name(self) -> str:
        return Path(self.file).stem

    @property
    def suffix(self) -> str:
        return Path(self.file).suffix

    @property
    def oracle(self) -> str:
        """The engine whose outputs the others are held to."""
        return "onnxruntime" if self.suffix == ".onnx" else "litert"

    @property
    def path(self) -> Path | None:
        folder = os.environ.get(self.folder_variable)
        return Path(folder, self.file) if folder and Path(folder, self.file).is_file() else None

    def file_for(self, engine: str) -> str:
        return str(converted_for_ncnn(self.path, self.shape) if engine == "ncnn" else self.path)

    def photo(self) -> np.ndarray:
        """A real input, since noise hides errors."""
        channels_first = self.suffix == ".onnx"
        height, width = self.shape[2:] if channels_first else self.shape[1:3]
        image = Image.open(package_folder("skimage") / "data" / "astronaut.png").convert("RGB")
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR), np.float64)
        low, high = self.input_range
        x = (low + pixels * ((high - low) / 255)).astype(self.dtype)
        return np.ascontiguousarray(np.broadcast_to(x.transpose(2, 0, 1) if channels_first else x, self.shape))


MODELS = {
    model.name: model
    for model in [
        Model(CLASSIFIERS, "resnet18.onnx"),
        Model(CLASSIFIERS, "resnet50.onnx"),
        Model(CLASSIFIERS, "mobilenet_v1.onnx"),
        Model(CLASSIFIERS, "mobilenet_v2.onnx"),
        Model(CLASSIFIERS, "mobilenet_v3_small.onnx"),
        Model(CLASSIFIERS, "efficientnet_b0.onnx"),
        Model(CLASSIFIERS, "squeezenet1_1.onnx"),
        Model(PUBLISHED, "mobilenet_v2_224_int8.tflite", (1, 224, 224, 3), "uint8", (0, 255), 15),
        Model(PUBLISHED, "mobilenet_v2_224_u8.tflite", (1, 224, 224, 3), "uint8", (0, 255), 15),
        Model(PUBLISHED, "deeplabv3_dm05_u8.tflite", (1, 513, 513, 3), "uint8", (0, 255), 0.088),
        Model(PUBLISHED, "vww_96_int8.tflite", (1, 96, 96, 3), "int8", (-128, 127), 4),
        Model(PUBLISHED, "blazeface_short_f16.tflite", (1, 128, 128, 3)),
        Model(PUBLISHED, "hand_landmark_lite_f16.tflite", (1, 224, 224, 3), input_range=(0, 1)),
        Model(PUBLISHED, "yunet_n_320.onnx", (1, 3, 320, 320), input_range=(0, 255)),
        Model(PUBLISHED, "fastestdet.onnx", (1, 3, 352, 352), input_range=(0, 1)),
    ]
}


def difference(outputs: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """Floats: the worst error over the largest value. 8-bit: the worst error. Labels: the share that differ."""
    if [output.size for output in outputs] != [output.size for output in expected]:
        return float("inf")
    got, wanted = (np.concatenate([a.ravel() for a in arrays], dtype=np.float64) for arrays in (outputs, expected))
    errors = np.nan_to_num(np.abs(got - wanted), nan=np.inf)
    if expected[0].dtype.kind == "f":
        return float(errors.max() / np.abs(wanted).max())
    return float(errors.max() if expected[0].itemsize == 1 else np.mean(errors > 0))


def package_folder(name: str) -> Path:
    """Found without importing the package: pnnx would import PyTorch."""
    return Path(importlib.util.find_spec(name).origin).parent


def converted_for_ncnn(source: Path, shape: tuple[int, ...]) -> Path:
    """The .param file that pnnx makes of an ONNX file, cached by content."""
    with source.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    cache = platformdirs.user_cache_path("acl-dev") / "ncnn"
    param = cache / f"{source.stem}-{digest}.param"
    if not param.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            shutil.copyfile(source, Path(folder, "model.onnx"))
            command = [package_folder("pnnx") / "pnnx", "model.onnx", f"inputshape=[{','.join(map(str, shape))}]"]
            subprocess.run([*command, "fp16=0"], cwd=folder, check=True, capture_output=True)
            Path(folder, "model.ncnn.bin").replace(param.with_suffix(".bin"))
            Path(folder, "model.ncnn.param").replace(param)
    return param
