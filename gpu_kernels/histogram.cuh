// Add rows to a gradient histogram in 64-bit fixed point. Integer atomics give the same sums in any
// order. `rows` lists `n_rows` rows, or is null for the first `n_rows`. `cells` is
// (total_bins, n_folds, lanes). The caller is `thread` of the `n_threads` that share the rows.

#include "fixed_point.cuh"

constexpr i32 QUAD = 4;
constexpr i32 MAX_BLOCK = 1024;

struct __align__(16) Values {
    i64 gradient, hessian;
};

template <typename Bin>
struct Table {
    const Bin* bins;  // row-major, `row_quads` quads of four features to a row
    i32 row_quads;
    const i64* values;  // each row's gradient, or its gradient and hessian
    const u32* quads;   // the quads to do
    i32 n_quads;
    const u32* starts;  // each of their features' first bin: `total_bins` or more if it is left out
    u32 total_bins;
    i32 n_folds;
};

// Four bins in one load.
__device__ inline u32 load_quad(const u8* bins, i64 quad) {
    return reinterpret_cast<const u32*>(bins)[quad];
}
__device__ inline u64 load_quad(const u16* bins, i64 quad) {
    return reinterpret_cast<const u64*>(bins)[quad];
}

template <typename Bin, typename Quad>
__device__ inline i32 bin_of(Quad quad, i32 feature) {
    return (Bin)(quad >> (8 * (i32)sizeof(Bin) * feature));
}

template <bool Hessians>
__device__ inline Values load_values(const i64* values, i32 row) {
    return Hessians ? reinterpret_cast<const Values*>(values)[row] : Values{values[row], 0};
}

__device__ inline i32 fold_of(i32 row, i32 n_folds) { return n_folds == 1 ? 0 : row % n_folds; }

template <bool Hessians>
__device__ inline void add_to_cell(i64* cells, i32 cell, Values sums, i64 count) {
    i64* lanes = cells + cell * (Hessians ? 4 : 2);
    atomic_add(lanes, sums.gradient);
    if (Hessians) atomic_add(lanes + 1, sums.hessian);
    atomic_add(lanes + (Hessians ? 2 : 1), count);
}

// For small nodes, and for more bins than shared memory holds. A thread owns one quad of one row.
template <bool Hessians, typename Bin>
__device__ inline void add_directly(Table<Bin> table, const i32* rows, i64 n_rows, i64 thread,
                                    i64 n_threads, i64* cells) {
    const auto [bins, row_quads, values, quads, n_quads, starts, total_bins, n_folds] = table;
    for (i64 item = thread; item < n_rows * n_quads; item += n_threads) {
        const i32 position = item / n_quads, q = item % n_quads;
        const i32 row = rows ? rows[position] : position;
        const auto quad = load_quad(bins, (i64)row * row_quads + quads[q]);
        const Values sums = load_values<Hessians>(values, row);
        const i32 fold = fold_of(row, n_folds);
#pragma unroll
        for (i32 feature = 0; feature < QUAD; ++feature) {
            const u32 start = starts[q * QUAD + feature];
            if (start >= total_bins) continue;
            const i32 cell = (start + bin_of<Bin>(quad, feature)) * n_folds + fold;
            add_to_cell<Hessians>(cells, cell, sums, 1);
        }
    }
}

// A block owns a private histogram of `group_quads` quads from `first_quad`, over a share of
// the rows. A thread owns one of those quads, and strides over the rows. All threads must call.
//
// The private histogram is planes of 32-bit words: the count, then the low and high word of each
// sum. A plane is (depth, features), where depth is bins x folds, so with 32 features each has a
// bank to itself. The four rows of a warp start at different features of their quads. Every lane
// is then on its own bank whatever the bins are, and skewed bins cost no more than even ones.
template <bool Hessians, typename Bin>
__device__ inline void add_privately(Table<Bin> table, const i32* rows, i64 n_rows, i64 thread,
                                     i64 n_threads, i32 first_quad, i32 group_quads, i32 depth,
                                     i64* cells) {
    const auto [bins, row_quads, values, quads, n_quads, starts, total_bins, n_folds] = table;
    const i32 width = group_quads * QUAD, plane = depth * width;
    u32* counts = dynamic_shared<u32>();
    u32* gradients = counts + plane;
    u32* hessians = gradients + 2 * plane;
    clear_shared(counts, plane * (Hessians ? 5 : 3));

    const i32 own = threadIdx.x % group_quads, turn = threadIdx.x / group_quads;
    if (first_quad + own < n_quads) {
        const u32 column = quads[first_quad + own];
        const i64 step = n_threads / group_quads;
        for (i64 position = thread / group_quads; position < n_rows; position += step) {
            const i32 row = rows ? rows[position] : position;
            const auto quad = load_quad(bins, (i64)row * row_quads + column);
            const Values sums = load_values<Hessians>(values, row);
            const i32 fold = fold_of(row, n_folds);
#pragma unroll
            for (i32 k = 0; k < QUAD; ++k) {
                const i32 feature = (k + turn) % QUAD;
                const i32 level = bin_of<Bin>(quad, feature) * n_folds + fold;
                const i32 slot = level * width + own * QUAD + feature;
                atomicAdd(counts + slot, 1u);
                add_to_words(gradients + slot, plane, sums.gradient);
                if (Hessians) add_to_words(hessians + slot, plane, sums.hessian);
            }
        }
    }
    __syncthreads();  // the private histogram is complete

    for (i32 slot = threadIdx.x; slot < plane; slot += blockDim.x) {
        if (counts[slot] == 0) continue;  // as is every slot past a feature's bins or the last quad
        const u32 start = starts[first_quad * QUAD + slot % width];
        if (start >= total_bins) continue;
        const Values sums = {joined_words(gradients + slot, plane),
                             Hessians ? joined_words(hessians + slot, plane) : 0};
        add_to_cell<Hessians>(cells, start * n_folds + slot / width, sums, counts[slot]);
    }
}

// One block adds every quad of its own list of rows. A private histogram saves global atomics once
// rows outnumber bins; `group_quads` is 0 if shared memory cannot hold one. All threads must call.
template <bool Hessians, typename Bin>
__device__ inline void add_in_block(Table<Bin> table, const i32* rows, i64 n_rows, i32 group_quads,
                                    i32 depth, i64* cells) {
    if (group_quads == 0 || depth > n_rows) {
        add_directly<Hessians>(table, rows, n_rows, threadIdx.x, blockDim.x, cells);
        return;
    }
    for (i32 first_quad = 0; first_quad < table.n_quads; first_quad += group_quads) {
        add_privately<Hessians>(table, rows, n_rows, threadIdx.x, blockDim.x, first_quad,
                                group_quads, depth, cells);
        __syncthreads();  // the private histogram is merged, so the next group may clear it
    }
}
