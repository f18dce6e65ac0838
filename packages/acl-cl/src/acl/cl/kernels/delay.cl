// Keeps the device busy while the host queues the kernels to be timed, so that none of them waits for its launch.

KERNEL delay(Target dst ARGS) {
    float x = 0.0f;
    for (int i = 0; i < ITERATIONS; i++) x = x * 0.5f + 1.0f;
    STORE1(F32, dst, 0, x);
}
