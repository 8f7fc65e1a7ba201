// Each feature's best split, from a histogram in fixed point.

#include "common.cuh"

constexpr i32 RECORD_SIZE = 10;

struct Sums {
    i64 gradient, hessian, count;
};

__device__ inline Sums plus(Sums a, Sums b) {
    return {a.gradient + b.gradient, a.hessian + b.hessian, a.count + b.count};
}

__device__ inline Sums minus(Sums a, Sums b) {
    return {a.gradient - b.gradient, a.hessian - b.hessian, a.count - b.count};
}

// The sum over the warp, in every lane.
__device__ inline Sums warp_total(Sums own) {
    return {warp_sum(own.gradient), warp_sum(own.hessian), warp_sum(own.count)};
}

// Without hessians a cell has two lanes, and the count stands in for them.
__device__ inline Sums read_cell(const i64* cells, i32 n_lanes, i64 cell) {
    const i64* lanes = cells + cell * n_lanes;
    return {lanes[0], lanes[1], lanes[n_lanes / 2]};
}

// No product feeds a sum, so nothing can be fused and the CPU gets the same bits.
__device__ inline double score(Sums sums) {
    return (double)sums.gradient * (double)sums.gradient / (double)sums.hessian;
}

// A block is one warp and owns a feature, which it scans 32 bins at a time. Each lane keeps the
// best split that it has seen, and the lane with the best of all writes the feature's record.
__global__ void best_splits(const i64* __restrict__ cells, i32 n_lanes,
                            const i64* __restrict__ offsets, i32 missing_bin, i64 min_rows,
                            double min_hessian, double noise, i64* __restrict__ records) {
    const i64 start = offsets[blockIdx.x];
    const i32 n_bins = offsets[blockIdx.x + 1] - start;
    const Sums none = {0, 0, 0};
    const Sums missing =
        missing_bin < n_bins ? read_cell(cells, n_lanes, start + missing_bin) : none;
    Sums total = none;
    for (i32 bin = lane_index(); bin < n_bins; bin += WARP) {
        total = plus(total, read_cell(cells, n_lanes, start + bin));
    }
    total = warp_total(total);
    const double parent = score(total);

    double best_gain = 0;
    i32 best_choice = lane_index();  // 2 * bin + missing_left; until then, anything distinct
    Sums best_left = none, earlier = none;
    for (i32 round = 0; round < (n_bins + WARP - 1) / WARP; ++round) {
        const i32 bin = round * WARP + lane_index();
        const bool ordinary = bin < n_bins && bin != missing_bin;
        const Sums own = ordinary ? read_cell(cells, n_lanes, start + bin) : none;
        const Sums below = plus(earlier, {warp_inclusive_sum(own.gradient),
                                          warp_inclusive_sum(own.hessian),
                                          warp_inclusive_sum(own.count)});
        earlier = plus(earlier, warp_total(own));
        for (i32 side = 0; side < (missing.count ? 2 : 1); ++side) {
            const Sums left = side ? plus(below, missing) : below, right = minus(total, left);
            const double gain = score(left) + score(right) - parent;
            if (own.count != 0 && gain > best_gain && gain > parent * noise &&
                min(left.count, right.count) >= min_rows &&
                (double)min(left.hessian, right.hessian) >= min_hessian) {
                best_gain = gain;
                best_choice = 2 * bin + side;
                best_left = left;
            }
        }
    }

    double top_gain = best_gain;
    i32 top_choice = best_choice;
    for (i32 step = WARP / 2; step > 0; step /= 2) {
        const double gain = __shfl_xor_sync(ALL_LANES, top_gain, step);
        const i32 choice = __shfl_xor_sync(ALL_LANES, top_choice, step);
        if (gain == top_gain) top_choice = min(top_choice, choice);
        else if (gain > top_gain) top_gain = gain, top_choice = choice;
    }
    if (best_gain != top_gain || best_choice != top_choice) return;
    const i64 record[RECORD_SIZE] = {
        __double_as_longlong(best_gain), best_choice / 2, best_choice % 2,
        best_left.gradient, best_left.hessian, best_left.count,
        total.gradient, total.hessian, total.count, missing.count};
#pragma unroll
    for (i32 field = 0; field < RECORD_SIZE; ++field) {
        records[(i64)blockIdx.x * RECORD_SIZE + field] = record[field];
    }
}
