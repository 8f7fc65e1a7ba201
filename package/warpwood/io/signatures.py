"""The first bytes by which a file states its format. Each reader says what it makes of them."""

import re

START_BYTES = 256
ARROW_SIGNATURES = ("Parquet", "Feather", "Arrow stream")

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ|\x5d\x00\x00",
    "Zstandard": rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18",
    "LZ4": rb"\x04\x22\x4d\x18",
    "Parquet": rb"(?s:PAR1.*[\0\x15])",  # text could begin with the word, but has no control bytes
    "Feather": rb"ARROW1\0\0",
    "Feather 1": rb"FEA1\0",
    "Arrow stream": rb"\xff\xff\xff\xff",
    "NPY": rb"\x93NUMPY",
    "ZIP": rb"PK\x03\x04",
    "Excel": rb"\xd0\xcf\x11\xe0",
    "XML": rb"\s*<(\?xml|PMML)",
    "ONNX": rb"\x08[\x03-\x10]\x12",
    "Git LFS": rb"version https://git-lfs",
    "pickle": rb"\x80[\x02-\x05]",
    # A table could begin as these do.
    "text pickle": rb"c[\w.]+\r?\n\w+\r?\n|\([dl]p0\r?\n",
    "joblib": rb"\x78[\x01\x5e\x9c\xda]|ZF0x",
    "CatBoost": rb"CBM1",
    "XGBoost dump": rb"booster\[0\]|0:(\[|leaf=)",
}


def signature_of(start: bytes) -> str:
    """The format that a file's first bytes show, or "" if they show none."""
    start = start[:START_BYTES]
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, start)), "")
