"""Uses each package as its manual does, on whichever engine its imports find.

python -m benchmarks.compat.programs magika speech.npy answers.npz
"""

import importlib.util
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import material

Answers = dict[str, Any]  # texts and integers must be equal on both engines, and floats close
Job = Callable[[], Answers]
TOLERANCE = 1e-3  # of an answer's largest value


def rapidocr(speech: np.ndarray) -> Job:
    from rapidocr_onnxruntime import RapidOCR

    reader, pages = RapidOCR(), material.pages()

    def job() -> Answers:
        boxes, texts, scores = zip(*(line for page in pages for line in reader(page)[0]))
        return {"boxes": boxes, "texts": texts, "scores": scores}

    return job


def magika(speech: np.ndarray) -> Job:
    from magika import Magika

    identifier, files = Magika(), material.files() * 5

    def job() -> Answers:
        results = list(map(identifier.identify_bytes, files))
        return {"labels": [str(each.output.label) for each in results], "scores": [each.score for each in results]}

    return job


def fastembed(speech: np.ndarray) -> Job:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub import snapshot_download

    name = "Xenova/all-MiniLM-L6-v2"
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
    folder = snapshot_download(name, allow_patterns=["*.json", "onnx/model.onnx"])
    model, texts = TextEmbedding(name, specific_model_path=folder), material.sentences(120)

    def job() -> Answers:
        queries = [vector for text in texts[:20] for vector in model.query_embed(text)]
        return {"documents": list(model.embed(texts[20:])), "queries": queries}

    return job


def piper(speech: np.ndarray) -> Job:
    from piper import PiperVoice, SynthesisConfig

    voice, text = PiperVoice.load(material.voice_path()), " ".join(material.SPOKEN)
    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)  # each engine draws other numbers

    def job() -> Answers:
        chunks = [chunk.audio_float_array for chunk in voice.synthesize(text, without_noise)]
        return {"lengths": list(map(len, chunks)), "samples": np.concatenate(chunks)}

    return job


def silero_vad(speech: np.ndarray) -> Job:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    streaming, batched = load_silero_vad(onnx=True), load_silero_vad(sequence=True)
    sound = speech.astype(np.float32) / 32768

    def job() -> Answers:
        spans = get_speech_timestamps(torch.from_numpy(sound), streaming)
        return {
            "spans": [(span["start"], span["end"]) for span in spans],
            "at_8_khz": streaming.audio_forward(torch.from_numpy(sound[::2].copy()), 8000).numpy(),
            "batched": batched.audio_forward(sound),
        }

    return job


def openwakeword(speech: np.ndarray) -> Job:
    if importlib.util.find_spec("tflite_runtime") is None:  # LiteRT's former name, whose last wheel needs NumPy 1
        from ai_edge_litert import interpreter

        sys.modules["tflite_runtime"] = sys.modules["ai_edge_litert"]
        sys.modules["tflite_runtime.interpreter"] = interpreter
    from openwakeword import Model

    np.random.seed(0)  # it starts on the features of random noise
    model = Model(inference_framework="tflite")

    def job() -> Answers:
        frames = model.predict_clip(speech)
        scores = np.array([list(frame.values()) for frame in frames])
        return {"heard": [word for word, best in zip(frames[0], scores.max(axis=0)) if best > 0.5], "scores": scores}

    return job


class Program(NamedTuple):
    engine: str
    start: Callable[[np.ndarray], Job]


PROGRAMS = {
    "rapidocr-onnxruntime": Program("onnxruntime", rapidocr),
    "magika": Program("onnxruntime", magika),
    "fastembed": Program("onnxruntime", fastembed),
    "piper-tts": Program("onnxruntime", piper),
    "silero-vad": Program("onnxruntime", silero_vad),
    "openwakeword": Program("litert", openwakeword),
}


def difference(answers: Answers, expected: Answers) -> float:
    """The worst error of a float over that answer's largest value, and infinity if anything else differs."""
    worst = 0.0
    for key, theirs in expected.items():
        own, theirs = np.asarray(answers[key]), np.asarray(theirs)
        if own.shape != theirs.shape or (theirs.dtype.kind != "f" and not np.array_equal(own, theirs)):
            return np.inf
        if theirs.dtype.kind == "f":
            worst = max(worst, np.nan_to_num(np.abs(own - theirs), nan=np.inf).max() / np.abs(theirs).max())
    return float(worst)


def engines_in_use() -> list[str]:
    """Those whose compiled code this process has loaded."""
    marks = {"acl": "/acl/neon/", "onnxruntime": "/onnxruntime/capi/", "litert": "/ai_edge_litert/"}
    with open("/proc/self/maps") as file:
        mapped = file.read()
    return [engine for engine, mark in marks.items() if mark in mapped]


if __name__ == "__main__":
    package, speech_path, answers_path = sys.argv[1:]
    np.savez(answers_path, **PROGRAMS[package].start(np.load(speech_path))(), engines=engines_in_use())
