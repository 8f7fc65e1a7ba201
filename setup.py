"""The kernels live outside the package's folder, which pyproject.toml's discovery cannot say."""

from setuptools import find_packages, setup

setup(packages=[*find_packages("package"), "warpwood.gpu_kernels"])
