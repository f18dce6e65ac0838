"""The kernels that all GPU back ends share, and the text of the kernel for a launch."""
