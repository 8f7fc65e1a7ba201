"""CityHash64 in its version 1.0 (Pike and Alakuijala, 2011), by which CatBoost knows a category."""

from functools import lru_cache

_ALL = 2**64 - 1
_K0, _K1, _K2, _K3 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F, 0xC949D7C7509E6557
_MULTIPLIER = 0x9DDFEA08EB382D69


@lru_cache(1 << 16)
def category_hash(name: bytes) -> int:
    """The low 32 bits, as a signed number."""
    whole = _short(name) if len(name) <= 32 else _medium(name) if len(name) <= 64 else _long(name)
    return (whole + 2**31) % 2**32 - 2**31


def name_with_hash(wanted: int) -> bytes:
    """A name that CatBoost takes for the category. Each step for 16 bytes can be undone."""
    inverse, last = pow(_MULTIPLIER, -1, 2**64), _rotated(16, 16)
    first = _mixed(_mixed(wanted * inverse) * inverse ^ last) * inverse ^ last
    return (first & _ALL).to_bytes(8, "little") + bytes(8)


def _word(name: bytes, start: int, size: int = 8) -> int:
    return int.from_bytes(name[start : start + size or None], "little")


def _rotated(value: int, bits: int) -> int:
    value &= _ALL
    return (value >> bits | value << 64 - bits) & _ALL


def _mixed(value: int) -> int:
    value &= _ALL
    return value ^ value >> 47


def _pair(first: int, last: int) -> int:
    return _mixed((last ^ _mixed((first ^ last) * _MULTIPLIER)) * _MULTIPLIER) * _MULTIPLIER


def _short(name: bytes) -> int:
    size = len(name)
    if size > 16:
        a, b = _word(name, 0) * _K1, _word(name, 8)
        c, d = _word(name, -8) * _K2, _word(name, -16) * _K0
        first = _rotated(a - b, 43) + _rotated(c, 30) + d
        return _pair(first, a + _rotated(b ^ _K3, 20) - c + size)
    if size > 8:
        return _pair(_word(name, 0), _rotated(_word(name, -8) + size, size)) ^ _word(name, -8)
    if size >= 4:
        return _pair(size + (_word(name, 0, 4) << 3), _word(name, -4, 4))
    if size == 0:
        return _K2
    front, back = name[0] + (name[size // 2] << 8), size + (name[-1] << 2)
    return _mixed(front * _K2 ^ back * _K3) * _K2


def _medium(name: bytes) -> int:
    def half(seed: int, start: int) -> tuple[int, int]:
        a, b, c, d = (_word(name, start + at) for at in range(0, 32, 8))
        a += seed
        turns = _rotated(a + d, 52) + _rotated(a, 37) + _rotated(a + b, 7)
        return a + b + c + d, turns + _rotated(a + b + c, 31)

    front, back = half((len(name) + _word(name, -16)) * _K0, 0), half(_word(name, 16), -32)
    both = _mixed((front[0] + back[1]) * _K2 + (back[0] + front[1]) * _K0)
    return _mixed(both * _K0 + front[1]) * _K2


def _long(name: bytes) -> int:
    def block(start: int, seed: int, other: int) -> tuple[int, int]:
        a, b, c, d = (_word(name, start + at) for at in range(0, 32, 8))
        a += seed
        return (a + b + c + d) & _ALL, _rotated(other + a + d, 21) + _rotated(a + b + c, 44) + a

    y = _word(name, -16) ^ _K1
    v, w = block(-64, len(name), y), block(-32, len(name) * _K1, _K0)
    z = (_word(name, -56) ^ _K0) + _mixed(v[1]) * _K1
    x, y = _rotated(z + _word(name, 0), 39) * _K1, _rotated(y, 33) * _K1
    for start in range(0, (len(name) - 1) // 64 * 64, 64):
        x = (_rotated(x + y + v[0] + _word(name, start + 16), 37) * _K1 ^ w[1]) & _ALL
        y = (_rotated(y + v[1] + _word(name, start + 48), 42) * _K1 ^ v[0]) & _ALL
        z = _rotated(z ^ w[0], 33)
        v, w = block(start, v[1] * _K1 & _ALL, x + w[0]), block(start + 32, z + w[1] & _ALL, y)
        x, z = z, x
    return _pair(_pair(v[0], w[0]) + _mixed(y) * _K1 + z, _pair(v[1], w[1]) + x)
