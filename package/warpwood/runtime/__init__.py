"""What the engines run on: the CUDA launcher, the thread pool and the Numba helpers."""
