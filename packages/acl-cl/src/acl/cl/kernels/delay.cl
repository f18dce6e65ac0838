// Keeps the device busy while the host queues the kernels to be timed, so that none of them waits for its launch.
VIEW(dst, F32, 1)

KERNEL {
    float x = 0.0f;
    for (int i = 0; i < ITERATIONS; i++) x = x * 0.5f + 1.0f;
    store_dst(0, vec4(x));
}
