"""Build the runtime and each kernel instance with g++, cached on disk by content."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

NATIVE = Path(__file__).with_name("native")
CACHE = Path(os.environ.get("WARPWOOD_EMULATOR_CACHE") or NATIVE.parents[2] / "build" / "emulator")
FLUSHES_DENORMALS = platform.machine() == "x86_64"
OLDEST_COMPILER = 11

_COMMON_FLAGS = ["-std=gnu++17", "-fPIC", "-fvisibility=hidden", "-fno-exceptions"]
_RUNTIME_FLAGS = [*_COMMON_FLAGS, "-O2", "-shared", "-fcf-protection=none", "-Wall"]
_KERNEL_FLAGS = [
    *_COMMON_FLAGS,
    "-Og",  # higher levels move and merge accesses before they are instrumented
    "-g1",
    "-w",
    "-Werror=return-type",
    "-nostdinc",
    "-fno-gnu-unique",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fsigned-char",
    "-fsanitize=thread,bounds-strict,alignment,shift-exponent,signed-integer-overflow",
    "-fsanitize=integer-divide-by-zero,float-cast-overflow",
    "--param=tsan-distinguish-volatile=1",
    "--param=tsan-instrument-func-entry-exit=0",
]
_LAUNCH_BOUNDS = re.compile(r"__launch_bounds__\(([^)]*)\)\s*\w+\s*\([^)]*\)\s*\{")
_FLOAT32_INSTRUCTION = re.compile(
    r"^\t(?:(?:add|sub|mul|div|min|max|sqrt|u?comi|cmp\w*)ss|cvtss2sd|cvtsd2ss)\t.*$", re.MULTILINE
)


class CompileException(Exception):  # CuPy's name for it
    pass


@cache
def why_unavailable() -> str | None:
    """The reason why the emulator cannot run here, or None."""
    if sys.platform != "linux":
        return "the CUDA emulator runs only on Linux"
    if not shutil.which("g++") or _compiler_version() < OLDEST_COMPILER:
        return f"the CUDA emulator needs g++ {OLDEST_COMPILER} or later"
    return None


@cache
def _compiler_version():
    return int(run("g++", "-dumpversion").split(".")[0])


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise CompileException(done.stderr)
    return done.stdout


def _cached(key, build):
    """The folder that `build` fills. It appears whole, however many processes want it."""
    folder = CACHE / hashlib.sha256(repr(key).encode()).hexdigest()[:24]
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            build(draft)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
    return folder


@cache
def runtime_library():
    def build(folder):
        output = ["-o", folder / "runtime.so", "-Wl,-soname,warpwood-emulator.so"]
        run("g++", *_RUNTIME_FLAGS, NATIVE / "runtime.cpp", *output)

    sources = [path.read_text() for path in sorted(NATIVE.iterdir())]
    key = (sources, _RUNTIME_FLAGS, _compiler_version(), platform.machine())
    return _cached(key, build) / "runtime.so"


def kernel_folder(source, instance):
    """A folder with one instance's `kernel.cu`, `kernel.so`, and the `symbols` in it."""
    flags = list(_KERNEL_FLAGS)
    if _compiler_version() >= 12:
        flags.append("-ftrivial-auto-var-init=pattern")

    def build(folder):
        text, assembly, library = (folder / f"kernel.{kind}" for kind in ("cu", "s", "so"))
        text.write_text(f"{_for_gcc(source)}\nEMU_EXPORT({instance})\n")
        code = run("g++", *flags, "-include", NATIVE / "device.h", "-xc++", text, "-S", "-o-")
        assembly.write_text(_flush_float32(code) if FLUSHES_DENORMALS else code)
        libraries = [runtime_library(), "-lm", "-lc", "-lgcc"]
        run("g++", "-shared", "-nostdlib", "-Wl,-z,defs", assembly, *libraries, "-o", library)
        assembly.unlink()
        (folder / "symbols").write_text(run("nm", "-S", "-C", "--defined-only", library))

    return _cached((source, instance, flags, runtime_library().parent.name), build)


def _for_gcc(source):
    """The two things that no macro can say. Line numbers stay as they are."""
    source = source.replace("extern __shared__", "extern")
    return _LAUNCH_BOUNDS.sub(r"\g<0> emu::check_launch_bounds(\1);", source)


def _flush_float32(assembly):
    """CuPy's -ftz=true flushes float32 alone, where the CPU's switch would flush float64 too."""
    wrapped = r"\tldmxcsr .Lflush(%rip)\n\g<0>\n\tldmxcsr .Lkeep(%rip)"
    modes = "\t.section .rodata\n.Lflush: .long 0x9fc0\n.Lkeep: .long 0x1f80\n"
    return _FLOAT32_INSTRUCTION.sub(wrapped, assembly) + modes
