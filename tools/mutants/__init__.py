"""Break the kernels one place at a time, and see whether the emulated tests notice."""
