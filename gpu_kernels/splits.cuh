// One feature's best split, from a histogram in fixed point.

#include "common.cuh"

struct Sums {
    i64 gradient, hessian, count;
};

// As boosting/growth/__init__.py describes them.
struct Split {
    double gain;
    i64 node, feature, bin, missing_left;
    Sums left, total;
    i64 n_missing;
};

struct Limits {
    i32 missing_bin;
    i64 min_rows;
    double min_hessian, l2, noise;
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
__device__ inline double score(Sums sums, double l2) {
    return (double)sums.gradient * (double)sums.gradient / ((double)sums.hessian + l2);
}

// Every lane gets the warp's highest gain, and the lowest choice that has it.
__device__ inline void keep_warp_best(double& top_gain, i32& top_choice) {
    for (i32 step = WARP / 2; step > 0; step /= 2) {
        const double gain = __shfl_xor_sync(ALL_LANES, top_gain, step);
        const i32 choice = __shfl_xor_sync(ALL_LANES, top_choice, step);
        if (gain == top_gain) top_choice = min(top_choice, choice);
        else if (gain > top_gain) top_gain = gain, top_choice = choice;
    }
}

// A warp owns a feature, whose bins begin at `cells`, and scans it 32 bins at a time. Each lane
// keeps the best split that it has seen, and the lane with the best of all writes it to `found`.
__device__ inline void search_feature(const i64* cells, i32 n_lanes, i32 n_bins, Limits limits,
                                      i64 node, i64 feature, Split* found) {
    const auto [missing_bin, min_rows, min_hessian, l2, noise] = limits;
    const Sums none = {0, 0, 0};
    const Sums missing = missing_bin < n_bins ? read_cell(cells, n_lanes, missing_bin) : none;
    Sums total = none;
    for (i32 bin = lane_index(); bin < n_bins; bin += WARP) {
        total = plus(total, read_cell(cells, n_lanes, bin));
    }
    total = warp_total(total);
    const double parent = score(total, l2);

    double best_gain = 0;
    i32 best_choice = lane_index();  // 2 * bin + missing_left; until then, anything distinct
    Sums best_left = none, earlier = none;
    for (i32 round = 0; round < (n_bins + WARP - 1) / WARP; ++round) {
        const i32 bin = round * WARP + lane_index();
        const bool ordinary = bin < n_bins && bin != missing_bin;
        const Sums own = ordinary ? read_cell(cells, n_lanes, bin) : none;
        const Sums below = plus(earlier, {warp_inclusive_sum(own.gradient),
                                          warp_inclusive_sum(own.hessian),
                                          warp_inclusive_sum(own.count)});
        earlier = plus(earlier, warp_total(own));
        for (i32 side = 0; side < (missing.count ? 2 : 1); ++side) {
            const Sums left = side ? plus(below, missing) : below, right = minus(total, left);
            const double gain = score(left, l2) + score(right, l2) - parent;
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
    keep_warp_best(top_gain, top_choice);
    if (best_gain == top_gain && best_choice == top_choice) {
        const i32 bin = best_choice / 2, missing_left = best_choice % 2;
        *found = {best_gain, node, feature, bin, missing_left, best_left, total, missing.count};
    }
}
