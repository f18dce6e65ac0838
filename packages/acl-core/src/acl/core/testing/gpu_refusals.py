"""What the GPU back ends, which share their lowering, leave to the host. Any other refusal fails their tests."""

GPU_REFUSALS = (
    # Any operator or type but those that must have kernels.
    "no kernel for (?!(Attention|RmsNormalize|Equal|Greater|Less|Where|Convert"
    "|Gather|GatherND|GatherElements|Range|CumSum|Trilu)$)[A-Za-z0-9]+",
    "no kernel for (F64|BF16|[SU](2|4|16)|U32|U64) tensors",
    "no kernel computes (Pow|Prelu|SquaredDifference|Reduce[A-Za-z]+) on (U8|S8|S32|S64)",
    "no kernel computes (Mod|Fmod) on (F32|F16)",
    "no kernel computes (CumSum on [SU]8|Trilu on QASYMM8(_SIGNED)?)",
    "no kernel converts tensors that are quantized per channel",
    "has no formula for (atan2|shift_left|shift_right)",
)
