"""What the programs read: text, printed pages, files of many kinds, and speech."""

import inspect
import json
import math
import pickle
import pydoc_data.topics
import re
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont
from scipy.signal import resample_poly

RATE = 16000
SPOKEN = "Alexa. What is the weather like today?", "Hey Jarvis. Set a timer for ten minutes.", "Hey Mycroft."
_VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def sentences(count: int) -> list[str]:
    """Plain ones, from Python's own help."""
    prose = " ".join(" ".join(pydoc_data.topics.topics.values()).split())
    return list(dict.fromkeys(re.findall(r"(?<=\. )[A-Z][a-z]+(?:,? [a-z]+){5,40}\.", prose)))[:count]


def pages() -> list[np.ndarray]:
    lines, printed = iter(sentences(24)), []
    for width, height, angle in (640, 480, 0), (900, 400, 3), (700, 700, 180):
        page = Image.new("RGB", (width, height), "white")
        for row in range(8):
            words = next(lines)[: 20 + 4 * row]
            ImageDraw.Draw(page).text((30, 30 + row * (height // 9)), words, "black", ImageFont.load_default(22))
        printed.append(np.asarray(page.rotate(angle, Image.BICUBIC, fillcolor="white")))
    return printed


def files() -> list[bytes]:
    texts = sentences(60)
    contents = [
        *(inspect.getsource(module) for module in (inspect, json, pickle, re)),
        json.dumps([{"number": index, "text": text} for index, text in enumerate(texts)], indent=1),
        "".join(f'{index},{len(text)},"{text}"\n' for index, text in enumerate(texts)),
        f"<!DOCTYPE html><html><body>{''.join(f'<p>{text}</p>' for text in texts)}</body></html>",
        "\n".join(texts),
    ]
    return [*(content.encode() for content in contents), pickle.dumps(texts), Path("/bin/sh").read_bytes()]


def voice_path() -> str:
    repository, file = _VOICE
    hf_hub_download(repository, f"{file}.json")
    return hf_hub_download(repository, file)


def write_speech(path: Path) -> None:
    """`SPOKEN` with pauses, as 16-bit samples. It is made once, so that each engine hears the same."""
    from piper import PiperVoice, SynthesisConfig

    voice, parts = PiperVoice.load(voice_path()), []
    for text in SPOKEN:
        for chunk in voice.synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0)):
            common = math.gcd(RATE, chunk.sample_rate)
            parts += np.zeros(RATE), resample_poly(chunk.audio_float_array, RATE // common, chunk.sample_rate // common)
    sound = np.concatenate([*parts, np.zeros(RATE)])
    np.save(path, (16000 * sound + np.random.default_rng(0).normal(0, 30, sound.size)).astype(np.int16))
