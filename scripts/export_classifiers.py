"""Export classifiers of timm and torchvision to ONNX, each named by its file.

The ResNets carry trained weights from Hugging Face; the others get seeded ones, which time the same.
The files under dynamic/ leave batch, height and width free. scripts/classifiers.sh installs what this needs.
"""

import argparse
from pathlib import Path

import skimage.data
import timm
import torch
import torchvision
from PIL import Image

PHOTOS = ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "text.png"]
TRAINED = {"resnet18": "resnet18.a1_in1k", "resnet50": "resnet50.a1_in1k"}
TIMM_NAMES = {
    "mobilenet_v1": "mobilenetv1_100",
    "mobilenet_v2": "mobilenetv2_100",
    "mobilenet_v3_small": "mobilenetv3_small_100",
}


def photo(name: str, height: int, width: int) -> torch.Tensor:
    """One of scikit-image's, with values from -1 to 1."""
    image = Image.open(Path(skimage.data.__file__).with_name(name)).convert("RGB").resize((width, height))
    return torchvision.transforms.functional.to_tensor(image) * 2 - 1


def photos_and_noise() -> torch.Tensor:
    x = torch.stack([photo(name, 224, 224) for name in PHOTOS])
    return torch.cat([x, 2 * x, torch.randn(2, 3, 224, 224)])


def with_settled_statistics(model: torch.nn.Module) -> torch.nn.Module:
    """Fit the batch norms to real inputs. Fitted to noise alone, activations blow up on photos."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
            layer.reset_running_stats()
    with torch.no_grad():
        model.train()(photos_and_noise())
    return model


def build(name: str) -> torch.nn.Module:
    torch.manual_seed(0)
    if name in TRAINED:
        return timm.create_model(TRAINED[name], pretrained=True)
    name = TIMM_NAMES.get(name, name)
    model = timm.create_model(name) if timm.is_model(name) else torchvision.models.get_model(name)
    return with_settled_statistics(model)


def export(path: Path) -> None:
    dynamic = path.parent.name == "dynamic"
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial.onnx")  # an interrupted export must not look finished
    torch.onnx.export(
        build(path.stem).eval(),
        (torch.randn(2 if dynamic else 1, 3, 224, 224),),
        partial,
        input_names=["x"],
        dynamic_shapes=(dict.fromkeys((0, 2, 3), torch.export.Dim.AUTO),) if dynamic else None,
        external_data=False,
        verbose=False,
    )
    partial.replace(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="such as out/resnet18.onnx or out/dynamic/resnet18.onnx")
    for file in parser.parse_args().files:
        export(file)
        print("exported", file, flush=True)
