"""What the GPU back ends, which share their lowering, leave to the host. Any other refusal fails their tests."""

GPU_REFUSALS = (
    "no kernel for (Equal|Greater|Less|Where|Gather|GatherElements|GatherND|ScatterElements|ScatterND|NonZero|TopK)",
    "no kernel for (CumSum|Range|Trilu|IntegerNorm|IntegerPower|GridSample|RoiAlign)",
    "no kernel for (NonMaxSuppression|DetectionPostProcess)",
    "no kernel computes (Activation|Add|Div|Mul|ReduceSum) on (S32|S64)",
    "no kernel converts (F32 to S32|S32 to F32|S64 to F32|tensors that are quantized per channel)",
    "no kernel for (BitCast|S16 tensors)",
    "has no formula for [a-z0-9_]+",
)
