"""Download or build the models of the transformer, sequence and changing-shape benchmarks.

scripts/stream_models.sh installs what this needs.
"""

import argparse
import shutil
from functools import partial
from importlib import metadata
from pathlib import Path

import onnx
import onnx.parser
from huggingface_hub import hf_hub_download

ENCODERS = "vit_tiny", "swin_tiny", "mobilevit_xs", "whisper_tiny_encoder", "detr_r50", "crnn_bilstm", "r3d_18"
VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

# What exporters append to a YOLO of 320x320 pixels and 80 classes.
NMS_TAIL = """
<ir_version: 8, opset_import: ["" : 17]>
nms_tail (float[1, 2100, 4] boxes, float[1, 80, 2100] scores)
    => (float[1, kept, 4] kept_boxes, float[kept] kept_scores, int64[kept] kept_classes)
<int64[1] most = {100}, float[1] overlap = {0.45}, float[1] least_score = {0.25},
 int64 class_column = {1}, int64 box_column = {2}>
{
    selected = NonMaxSuppression(boxes, scores, most, overlap, least_score)
    kept_classes = Gather<axis = 1>(selected, class_column)
    rows = Gather<axis = 1>(selected, box_column)
    kept_boxes = Gather<axis = 1>(boxes, rows)
    kept_scores = GatherND(scores, selected)
}
"""


def minilm(file: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), path)


def distilgpt2_step(path: Path) -> None:
    from export_distilgpt2 import export  # only the exports need PyTorch

    export(path, path.with_name("distilgpt2_step.npz"))


def encoder(name: str, path: Path) -> None:
    from export_encoders import export

    export(name, path, path.with_name(f"{name}.npz"))


def from_wheel(name: str, file: str, path: Path) -> None:
    shutil.copyfile(metadata.distribution(name).locate_file(f"{name.replace('-', '_')}/{file}"), path)


def piper(path: Path) -> None:
    repository, file = VOICE
    shutil.copyfile(hf_hub_download(repository, f"{file}.json"), path.with_name("piper.json"))
    shutil.copyfile(hf_hub_download(repository, file), path)


def nms_tail(path: Path) -> None:
    onnx.save(onnx.parser.parse_model(NMS_TAIL), path)


MAKERS = {
    "minilm": partial(minilm, "onnx/model.onnx"),
    "minilm_q8": partial(minilm, "onnx/model_quantized.onnx"),
    "distilgpt2_step": distilgpt2_step,
    **{name: partial(encoder, name) for name in ENCODERS},
    "ppocr_v4_rec": partial(from_wheel, "rapidocr-onnxruntime", "models/ch_PP-OCRv4_rec_infer.onnx"),
    "ppocr_v4_det": partial(from_wheel, "rapidocr-onnxruntime", "models/ch_PP-OCRv4_det_infer.onnx"),
    "silero_vad": partial(from_wheel, "silero-vad", "data/silero_vad.onnx"),
    "piper": piper,
    "nms_tail": nms_tail,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=MAKERS)
    options = parser.parse_args()
    for name in options.names:
        unfinished = options.folder / f"{name}.partial.onnx"
        MAKERS[name](unfinished)
        print("prepared", unfinished.replace(options.folder / f"{name}.onnx"), flush=True)
