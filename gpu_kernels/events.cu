// The sum, mean, deviation, least and greatest of many ranges of values, by doubling.
// A thread owns a place among the values, or a question. A hub's work is spread like any other, and
// the order of additions follows from a range's length alone.
#include "common.cuh"

// Stored as six rows, so that a warp reads each field in one piece. `error` is what rounding took
// from `total`, and `squares` are deviations from the mean.
struct Summary {
    double count, total, error, squares, least, most;
};

__device__ inline Summary no_values() {
    const double infinity = __longlong_as_double(0x7ff0000000000000ll);
    return {0, 0, 0, 0, infinity, -infinity};
}

__device__ inline Summary load(const double* rows, i64 n, i64 at) {
    return {rows[at], rows[n + at], rows[2 * n + at], rows[3 * n + at], rows[4 * n + at], rows[5 * n + at]};
}

__device__ inline void store(double* rows, i64 n, i64 at, Summary s) {
    rows[at] = s.count, rows[n + at] = s.total, rows[2 * n + at] = s.error;
    rows[3 * n + at] = s.squares, rows[4 * n + at] = s.least, rows[5 * n + at] = s.most;
}

// Knuth's error-free sum, and Chan, Golub and LeVeque's update of the squares.
__device__ inline Summary merged(Summary a, Summary b) {
    const double count = a.count + b.count, total = a.total + b.total, from_b = total - a.total;
    const double error = a.error + b.error + ((a.total - (total - from_b)) + (b.total - from_b));
    const double gap = (a.total + a.error) * b.count - (b.total + b.error) * a.count;
    const double squares = a.squares + b.squares + gap * gap / fmax(a.count * b.count * count, 1.0);
    return {count, total, error, squares, fmin(a.least, b.least), fmax(a.most, b.most)};
}

__global__ void events_start(const double* __restrict__ values, i64 n_values, double* __restrict__ runs,
                             i64 n_questions, double* __restrict__ summaries) {
    for (i64 at = thread_in_grid(); at < n_values; at += threads_in_grid()) {
        const double x = values[at];
        store(runs, n_values, at, isnan(x) ? no_values() : Summary{1, x, 0, 0, x, x});
    }
    for (i64 at = thread_in_grid(); at < n_questions; at += threads_in_grid()) {
        store(summaries, n_questions, at, no_values());
    }
}

// `runs` summarises the `size` values from each place on. A question whose length has that bit takes
// the run after the shorter ones that it has taken.
__global__ void events_round(i64 size, const double* __restrict__ runs, i64 n_values, double* __restrict__ doubled,
                             const i64* __restrict__ starts, const i64* __restrict__ stops, i64 n_questions,
                             double* __restrict__ summaries) {
    for (i64 at = thread_in_grid(); at < n_questions; at += threads_in_grid()) {
        const i64 length = stops[at] - starts[at];
        if ((length & size) == 0) continue;
        const Summary run = load(runs, n_values, starts[at] + (length & (size - 1)));
        store(summaries, n_questions, at, merged(load(summaries, n_questions, at), run));
    }
    for (i64 at = thread_in_grid(); at < n_values - 2 * size + 1; at += threads_in_grid()) {
        store(doubled, n_values, at, merged(load(runs, n_values, at), load(runs, n_values, at + size)));
    }
}

__global__ void events_finish(const double* __restrict__ summaries, i64 n_questions, double* __restrict__ stats) {
    for (i64 at = thread_in_grid(); at < n_questions; at += threads_in_grid()) {
        const Summary s = load(summaries, n_questions, at);
        const bool varies = s.most > s.least;
        const double blank = s.count == 0 ? __longlong_as_double(0x7ff8000000000000ll) : 0;
        stats[5 * at] = s.total + s.error;
        stats[5 * at + 1] = (varies ? (s.total + s.error) / s.count : s.least) + blank;
        stats[5 * at + 2] = (varies ? sqrt(s.squares / s.count) : 0) + blank;
        stats[5 * at + 3] = s.least + blank;
        stats[5 * at + 4] = s.most + blank;
    }
}
