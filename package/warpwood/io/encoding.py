"""Tell a text's encoding."""

import codecs

from warpwood.errors import InputError

SAMPLE_BYTES = 4096
WINDOWS = "cp1252"

# With every encoding to choose from, chardet takes short Windows-1252 text for others.
_CANDIDATES = ("utf-8", "utf-8-sig", "utf-16", "utf-32", WINDOWS)


def detect_encoding(sample: bytes, name: str) -> str:
    """UTF-8, UTF-16, UTF-32 or else Windows-1252. The sample may end inside a character."""
    found = "utf-8" if _is_utf8(sample) else _ask_chardet(sample, name)
    # Without a byte-order mark, chardet judges UTF-16 by its letters, and misreads most numbers.
    even, odd = sample[0:512:2].count(0), sample[1:512:2].count(0)
    if not is_wide(found) and max(even, odd) > min(len(sample), 512) // 16 + 4 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return found


def is_mostly_utf8(text: bytes) -> bool:
    """Whether stray bytes are no more than the sound characters beyond ASCII."""
    sound = text.decode(errors="ignore")
    return len(text) - len(sound.encode()) <= len(sound) - len(sound.encode("ascii", "ignore"))


def is_wide(encoding: str) -> bool:
    return encoding.startswith(("utf-16", "utf-32"))


def _is_utf8(sample: bytes) -> bool:
    try:
        codecs.utf_8_decode(sample)
    except UnicodeDecodeError:
        return False
    return True


def _ask_chardet(sample: bytes, name: str) -> str:
    try:
        import chardet
    except ImportError:
        raise InputError(f"{name} is not UTF-8, and other encodings need chardet") from None
    found = chardet.detect(sample, include_encodings=_CANDIDATES, compat_names=False)
    return found["encoding"] or WINDOWS
