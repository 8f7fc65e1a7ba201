"""Find every barrier, atomic and bounds guard in a kernel file, and break each."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

# The atomics as a careless author would write them: a read, then a write.
_PLAIN_RESULTS = {
    "Add": "old + value",
    "Sub": "old - value",
    "Or": "old | value",
    "And": "old & value",
    "Xor": "old ^ value",
    "Min": "value < old ? value : old",
    "Max": "value > old ? value : old",
    "Inc": "old >= value ? 0 : old + 1",
    "Exch": "value",
    "CAS": "old == value ? (other, ...) : old",
}
_PLAIN = "".join(
    f"template <typename T, typename V, typename... W> T plain{name}(T* at, V value, W... other) "
    f"{{ const T old = *at; *at = {result}; return old; }}\n"
    for name, result in _PLAIN_RESULTS.items()
)

# Comparisons have spaces around them, which is what tells them from template brackets.
_RULES = [
    ("barrier", r"\b(?:__syncthreads|__syncwarp|__threadfence)\([^()]*\)", "(void)0"),
    ("barrier", r"\b__syncthreads_\w+", "(int)"),
    ("atomic", rf"\batomic({'|'.join(_PLAIN_RESULTS)})(?=\()", r"plain\1"),
    ("atomic", r"(?<!i64 )\batomic_add(?=\()", "plainAdd"),
    ("guard", r" (<(?= 0 \?)|>=|>) 0\b(?![.x])", r" \1 -1"),  # `at < 0 ? none : items[at]`
    ("guard", r" < (?!0 \?)", " <= "),
    ("guard", r" >= (?!0\b)", " > "),
    ("guard", r"\bmin(?=\()", "1 + min"),
]
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_INCLUDES = re.compile(r'.*^#include "[^"]*"$', re.DOTALL | re.MULTILINE)
_REAL_DECLARATION = re.compile(r"\b(?:double|float)\b[ *]+(?:__restrict__ )?(\w+)")
_OPERAND_ENDS = re.compile(r"&&|\|\||[;,?:{}]| = ")


@dataclass(frozen=True)
class Mutant:
    file_name: str
    kind: str
    line_number: int
    original_line: str
    name: str  # the broken line, which stays the same when others move
    original: str  # the file's text after its includes, as it appears once inlined
    broken: str

    def apply(self, source: str) -> str:
        """`source`, which has this mutant's file inlined, with the one place broken."""
        return _PLAIN + source.replace(self.original, self.broken)


def find_mutants(file_name: str, text: str) -> Iterator[Mutant]:
    code = _COMMENT.sub(lambda comment: re.sub(r".", " ", comment[0]), text)
    body = includes.end() if (includes := _INCLUDES.match(text)) else 0
    reals = set(_REAL_DECLARATION.findall(code))
    places = [(m, kind, new) for kind, pattern, new in _RULES for m in re.finditer(pattern, code)]
    seen: Counter[str] = Counter()
    for match, kind, replacement in sorted(places, key=lambda place: place[0].start()):
        start, stop = match.span()
        if kind == "guard" and not _is_bounds_guard(code, start, stop, reals):
            continue
        broken = text[:start] + match.expand(replacement) + text[stop:]
        line = text.count("\n", 0, start)
        name = " ".join(broken.splitlines()[line].split())
        seen[name] += 1
        name += f" #{seen[name]}" if seen[name] > 1 else ""
        original_line = text.splitlines()[line].strip()
        yield Mutant(file_name, kind, line + 1, original_line, name, text[body:], broken[body:])


def _is_bounds_guard(code: str, start: int, stop: int, reals: set[str]) -> bool:
    """Bounds are integers, and are checked at run time."""
    before, after = code[:start].rpartition("\n")[2], code[stop:].partition("\n")[0]
    if re.search(r"\b(constexpr|static_assert)\b", before):
        return False
    operands = f"{_OPERAND_ENDS.split(before)[-1]} {re.split(r'[;,?:)&|]', after)[0]}"
    return not reals & set(re.findall(r"\w+", operands))
