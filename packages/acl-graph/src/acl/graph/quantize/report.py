"""What quantizing did to each layer and each output."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class LayerReport:
    """Signal-to-noise ratios are in decibels, and infinite where nothing changed."""

    name: str
    op: str
    arithmetic: str  # "int8", "dynamic" or "float"
    weight_bits: int
    weight_snr: float
    snr: float | None  # of its result on the samples, with the noise of all layers before it


@dataclass(frozen=True, kw_only=True)
class Report:
    layers: tuple[LayerReport, ...]
    outputs: dict[str, float]  # each one's signal-to-noise ratio on the samples, if there were any
    source_bytes: int
    output_bytes: int
