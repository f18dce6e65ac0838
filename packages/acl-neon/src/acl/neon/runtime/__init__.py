"""Memory, the thread pool, and the plan that replays kernels on it."""
