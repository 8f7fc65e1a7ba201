// Which side of a split a row takes.

#include "common.cuh"

struct Rule {
    i32 feature, last_left, exception;  // as in histograms/partition/__init__.py
};

// `bins` is row-major with `width` columns.
template <typename Bin>
__device__ inline bool goes_left(const Bin* bins, i64 width, i64 row, Rule rule) {
    const i32 bin = bins[row * width + rule.feature];
    return (bin <= rule.last_left) != (bin == rule.exception);
}
