"""Memory, the thread pool, and the routine that runs kernels on it."""
