"""Decide whether every kernel can run with this CuPy, driver and card, and say why not."""

from typing import Any

from warpwood.runtime.signatures import COMPILER_OPTIONS, read_source

# `make test-oldest-cuda` compiles every kernel with these.
OLDEST_CUPY = (
    14,
    1,
)  # older ones pass None as a stray pointer, or sort wrongly when memory is short
OLDEST_NVRTC = (12, 0)
OLDEST_CARD = (7, 0)  # the kernels' warps rely on independent thread scheduling
OLDEST_CARD_OF_NVRTC_13 = (7, 5)

INSTALL = 'reinstall warpwood with the extra for your driver: ".[cuda13]" or ".[cuda12]"'
FORKED = (
    "CUDA cannot be used in a process forked after CUDA started. "
    "Start workers with the 'spawn' or 'forkserver' method."
)
FULL = "The GPU has no free memory. `nvidia-smi` shows which processes hold it."

_NO_DEVICE = 100  # cudaErrorNoDevice
_NOT_INITIALISED = 3  # cudaErrorInitializationError: what a forked child of a CUDA process gets
_OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation
_KERNEL = 'extern "C" __global__ void probe(int* answer) { *answer = 1; }'


def why_no_import(error: Exception) -> str:
    if isinstance(error, ImportError) and error.name == "cupy":
        return f"CuPy is not installed. To use a GPU, {INSTALL}."
    return f"CuPy is installed but does not load ({gist(error)}). To mend it, {INSTALL}."


def why_too_old(cp: Any) -> str | None:
    if tuple(map(int, cp.__version__.split(".")[:2])) >= OLDEST_CUPY:
        return None
    return f"CuPy {cp.__version__} is older than {_dotted(OLDEST_CUPY)}. To update it, {INSTALL}."


def why_no_device(cp: Any) -> str | None:
    try:
        if cp.cuda.runtime.getDeviceCount() > 0:
            return None
    except RuntimeError as error:
        status = getattr(error, "status", None)
        if status == _NOT_INITIALISED:
            return f"CUDA did not start ({gist(error)}). {FORKED}"
        if status != _NO_DEVICE:
            return (
                f"No NVIDIA driver was found, or it is too old for this CuPy ({gist(error)}). "
                "Install or update the driver, until `nvidia-smi` lists the card."
            )
    return (
        "The NVIDIA driver sees no CUDA device. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, "
        "and give a container the card with `--gpus all`."
    )


def why_unfit(cp: Any, device: int) -> str | None:
    """Why the current card, `device`, cannot run the kernels. Only a launch proves that it can."""
    try:
        reason = _why_unsupported(cp, device)
        if reason is None:
            _launch(cp)
    except Exception as error:  # whatever stops one tiny kernel stops them all
        if isinstance(error, MemoryError) or getattr(error, "status", None) == _OUT_OF_MEMORY:
            return FULL
        if hasattr(error, "status"):
            return f"The GPU runs no kernel ({gist(error)}). Check the card with `nvidia-smi`."
        return f"The CUDA compiler, NVRTC, does not work ({gist(error)}). To get it, {INSTALL}."
    return reason


def _why_unsupported(cp: Any, device: int) -> str | None:
    properties = cp.cuda.runtime.getDeviceProperties(device)
    capability = properties["major"], properties["minor"]
    card = f"The {properties['name'].decode()} has compute capability {_dotted(capability)}"
    if capability < OLDEST_CARD:
        return f"{card}, but warpwood's kernels need {_dotted(OLDEST_CARD)} or more."
    nvrtc = cp.cuda.nvrtc.getVersion()
    if nvrtc < OLDEST_NVRTC:
        return f"NVRTC {_dotted(nvrtc)} is older than {_dotted(OLDEST_NVRTC)}. Please {INSTALL}."
    if nvrtc >= (13, 0) and capability < OLDEST_CARD_OF_NVRTC_13:
        return (
            f"{card}, for which NVRTC {_dotted(nvrtc)} does not compile. Uninstall this CuPy, and "
            'reinstall warpwood with the extra ".[cuda12]", which works with newer drivers too.'
        )
    return None


def _launch(cp: Any) -> None:
    """One kernel of each sort: only an ElementwiseKernel needs CuPy's and CUDA's headers."""
    answer = cp.empty(1, dtype="int32")
    cp.RawKernel(_KERNEL, "probe", COMPILER_OPTIONS)((1,), (1,), (answer,))
    elementwise_kernel(cp, "int32 x", "int32 y", "y = x", "probe_headers")(answer).get()


def elementwise_kernel(cp: Any, inputs: str, outputs: str, operation: str, name: str) -> Any:
    """A kernel that may call common.cuh's helpers."""
    preamble = read_source("common.cuh")
    return cp.ElementwiseKernel(inputs, outputs, operation, name, preamble=preamble)


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def gist(error: BaseException) -> str:
    """The first line of the message that says anything."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip("= \t")]
    return lines[0] if lines else type(error).__name__
