// CUDA's built-ins, for g++. Like NVRTC it includes no standard header, and it has only the
// overloads that CUDA has.
#include "interface.h"

#define __global__ inline
#define __device__
#define __host__
#define __constant__ const
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
// Static shared memory is at most 48 KB, so this leaves a gap after every variable.
#define __shared__ static __attribute__((aligned(65536)))

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

// The runtime changes these as it switches threads, so each thread sees constants.
extern "C" const uint3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

namespace emu {

typedef long long ll;
typedef unsigned long long ull;

template <int Size> struct Word;
template <> struct Word<1> { typedef unsigned char type; };
template <> struct Word<2> { typedef unsigned short type; };
template <> struct Word<4> { typedef unsigned type; };
template <> struct Word<8> { typedef Bits type; };

template <typename T> inline Bits to_bits(T value) {
    return __builtin_bit_cast(typename Word<sizeof(T)>::type, value);
}
template <typename T> inline T from_bits(Bits bits) {
    return __builtin_bit_cast(T, (typename Word<sizeof(T)>::type)bits);
}

inline int lane() { return threadIdx.x % 32; }
inline int first_lane(int width) {
    if (width < 1 || width > 32 || (width & (width - 1))) trap("bad shuffle mask: bad width");
    return lane() & -width;
}
template <typename T> inline T shuffle(unsigned mask, T value, int source) {
    return from_bits<T>(meet_warp(SHUFFLE, mask, to_bits(value), source));
}

template <typename T> inline T saturate(double value, T lowest, T highest) {
    if (value != value) return sizeof(T) == 8 ? (T)(1ull << 63) : 0;
    return value <= (double)lowest ? lowest : value >= (double)highest ? highest : (T)value;
}

}  // namespace emu

// Vector types.
#define EMU_VECTORS(name, T)                                                                      \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                            \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                 \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                    \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
EMU_VECTORS(uchar, unsigned char)
EMU_VECTORS(ushort, unsigned short)
EMU_VECTORS(int, int)
EMU_VECTORS(uint, unsigned)
EMU_VECTORS(longlong, emu::ll)
EMU_VECTORS(ulonglong, emu::ull)
EMU_VECTORS(float, float)
EMU_VECTORS(double, double)

// Barriers, fences, votes and shuffles.
inline void __syncthreads() { emu::barrier(false); }
inline int __syncthreads_count(int predicate) { return emu::barrier(predicate); }
inline int __syncthreads_or(int predicate) { return emu::barrier(predicate) > 0; }
inline int __syncthreads_and(int predicate) { return emu::barrier(!predicate) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { emu::meet_warp(emu::SYNC_WARP, mask, 0, 0); }
inline void __threadfence() { emu::fence(); }
inline void __trap() { emu::trap("trap"); }

inline unsigned __ballot_sync(unsigned mask, int predicate) {
    return emu::meet_warp(emu::BALLOT, mask, predicate != 0, 0);
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return !__any_sync(mask, !predicate); }

#define EMU_SHUFFLES(T)                                                                           \
    inline T __shfl_sync(unsigned mask, T value, int source, int width = 32) {                    \
        return emu::shuffle(mask, value, emu::first_lane(width) + (source & (width - 1)));        \
    }                                                                                             \
    inline T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {             \
        const int source = emu::lane() - (int)(delta % 32);                                       \
        return emu::shuffle(mask, value, source < emu::first_lane(width) ? emu::lane() : source); \
    }                                                                                             \
    inline T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {           \
        const int source = emu::lane() + (int)(delta % 32), stop = emu::first_lane(width) + width; \
        return emu::shuffle(mask, value, source < stop ? source : emu::lane());                   \
    }                                                                                             \
    inline T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32) {                  \
        const int source = emu::lane() ^ (flip & 31), stop = emu::first_lane(width) + width;      \
        return emu::shuffle(mask, value, source < stop ? source : emu::lane());                   \
    }                                                                                             \
    inline unsigned __match_any_sync(unsigned mask, T value) {                                    \
        return emu::meet_warp(emu::MATCH, mask, emu::to_bits(value), 0);                          \
    }
EMU_SHUFFLES(int)
EMU_SHUFFLES(unsigned)
EMU_SHUFFLES(emu::ll)
EMU_SHUFFLES(emu::ull)
EMU_SHUFFLES(float)
EMU_SHUFFLES(double)

// Atomics.
#define EMU_ATOMIC(name, T, reads, result, ...)                                                   \
    inline T name(T* address, ##__VA_ARGS__, T value) {                                           \
        const T old = emu::from_bits<T>(emu::begin_atomic(address, sizeof(T), reads));            \
        emu::end_atomic(address, sizeof(T), emu::to_bits<T>(result));                             \
        return old;                                                                               \
    }
#define EMU_ORDER_ATOMICS(T)                                                                      \
    EMU_ATOMIC(atomicMin, T, true, value < old ? value : old)                                     \
    EMU_ATOMIC(atomicMax, T, true, value > old ? value : old)                                     \
    EMU_ATOMIC(atomicAnd, T, true, old & value)                                                   \
    EMU_ATOMIC(atomicOr, T, true, old | value)                                                    \
    EMU_ATOMIC(atomicXor, T, true, old ^ value)
#define EMU_INTEGER_ATOMICS(T)                                                                    \
    EMU_ORDER_ATOMICS(T)                                                                          \
    EMU_ATOMIC(atomicAdd, T, true, (T)((emu::Bits)old + (emu::Bits)value))                        \
    EMU_ATOMIC(atomicExch, T, false, value)                                                       \
    EMU_ATOMIC(atomicCAS, T, true, old == expected ? value : old, T expected)
EMU_INTEGER_ATOMICS(int)
EMU_INTEGER_ATOMICS(unsigned)
EMU_INTEGER_ATOMICS(emu::ull)
EMU_ORDER_ATOMICS(emu::ll)
EMU_ATOMIC(atomicSub, int, true, (int)((unsigned)old - (unsigned)value))
EMU_ATOMIC(atomicSub, unsigned, true, old - value)
EMU_ATOMIC(atomicInc, unsigned, true, old >= value ? 0 : old + 1)
EMU_ATOMIC(atomicAdd, float, true, old + value)
EMU_ATOMIC(atomicAdd, double, true, old + value)
EMU_ATOMIC(atomicExch, float, false, value)

// Loads and stores with cache hints.
template <typename T> inline T __ldg(const T* address) {
    emu::check_read_only(address, sizeof(T));
    return *address;
}
template <typename T> inline T __ldcs(const T* address) { return *address; }
template <typename T> inline T __ldcg(const T* address) { return *address; }
template <typename T, typename V> inline void __stcs(T* address, V value) { *address = value; }
template <typename T, typename V> inline void __stcg(T* address, V value) { *address = value; }
inline void* memcpy(void* to, const void* from, size_t size) {
    for (size_t at = 0; at < size; ++at) ((char*)to)[at] = ((const char*)from)[at];
    return to;
}

// Integer instructions.
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(emu::ull x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(emu::ll x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(emu::ll x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __brev(unsigned x) {
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1) << (31 - bit);
    return reversed;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    const emu::ull bytes = (emu::ull)high << 32 | low;
    unsigned picked = 0;
    for (int at = 0; at < 4; ++at) picked |= (bytes >> 8 * (selector >> 4 * at & 7) & 255) << 8 * at;
    return picked;
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return ((emu::ull)high << 32 | low) << (shift & 31) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return ((emu::ull)high << 32 | low) >> (shift & 31);
}
inline unsigned __umulhi(unsigned a, unsigned b) { return (emu::ull)a * b >> 32; }
inline emu::ull __umul64hi(emu::ull a, emu::ull b) { return (unsigned __int128)a * b >> 64; }
inline int abs(int x) { return x < 0 ? -x : x; }
inline emu::ll abs(emu::ll x) { return x < 0 ? -x : x; }
inline emu::ll llabs(emu::ll x) { return abs(x); }

#define EMU_MIN_MAX(Result, A, B)                                                                 \
    inline Result min(A a, B b) { return (Result)b < (Result)a || a != a ? b : a; }               \
    inline Result max(A a, B b) { return (Result)b > (Result)a || a != a ? b : a; }
#define EMU_MIN_MAX_PAIR(Wide, Narrow)                                                            \
    EMU_MIN_MAX(Narrow, Narrow, Narrow)                                                           \
    EMU_MIN_MAX(Wide, Wide, Wide)                                                                 \
    EMU_MIN_MAX(Wide, Wide, Narrow)                                                               \
    EMU_MIN_MAX(Wide, Narrow, Wide)
EMU_MIN_MAX_PAIR(unsigned, int)
EMU_MIN_MAX_PAIR(emu::ull, emu::ll)
EMU_MIN_MAX_PAIR(double, float)

// Bit casts, and conversions, which saturate.
inline unsigned __float_as_uint(float x) { return emu::to_bits(x); }
inline int __float_as_int(float x) { return emu::to_bits(x); }
inline float __uint_as_float(unsigned x) { return emu::from_bits<float>(x); }
inline float __int_as_float(int x) { return emu::from_bits<float>(x); }
inline emu::ll __double_as_longlong(double x) { return emu::to_bits(x); }
inline double __longlong_as_double(emu::ll x) { return emu::from_bits<double>(x); }
inline int __double2hiint(double x) { return emu::to_bits(x) >> 32; }
inline int __double2loint(double x) { return emu::to_bits(x); }
inline double __hiloint2double(int high, int low) {
    return emu::from_bits<double>((emu::ull)high << 32 | (unsigned)low);
}
inline float __double2float_rn(double x) { return x; }
inline double __ll2double_rn(emu::ll x) { return x; }
#define EMU_ROUND(name, From, To, lowest, highest)                                                \
    inline To name##_rn(From x) { return emu::saturate<To>(__builtin_rint(x), lowest, highest); } \
    inline To name##_rz(From x) { return emu::saturate<To>(x, lowest, highest); }
EMU_ROUND(__double2ll, double, emu::ll, -__LONG_LONG_MAX__ - 1, __LONG_LONG_MAX__)
EMU_ROUND(__double2int, double, int, -__INT_MAX__ - 1, __INT_MAX__)
EMU_ROUND(__float2int, float, int, -__INT_MAX__ - 1, __INT_MAX__)
inline emu::ll llrint(double x) { return __double2ll_rn(x); }

// Floating point. Nothing is fused here, so the rounded forms are the plain operators.
#define EMU_ROUNDED(name, operation)                                                              \
    inline double __d##name##_rn(double a, double b) { return a operation b; }                    \
    inline float __f##name##_rn(float a, float b) { return a operation b; }
EMU_ROUNDED(add, +)
EMU_ROUNDED(sub, -)
EMU_ROUNDED(mul, *)
EMU_ROUNDED(div, /)

#define EMU_MATH(name, ...)                                                                       \
    extern "C" double name(double __VA_OPT__(, ) __VA_ARGS__) noexcept;                           \
    extern "C" float name##f(float __VA_OPT__(, ) __VA_ARGS__) noexcept;
#define EMU_UNARY(name) EMU_MATH(name) inline float name(float x) { return name##f(x); }
EMU_UNARY(fabs)
EMU_UNARY(rint)
EMU_UNARY(trunc)
EMU_UNARY(floor)
EMU_UNARY(ceil)
EMU_UNARY(sqrt)
EMU_UNARY(exp)
EMU_UNARY(log)
EMU_UNARY(log1p)
EMU_MATH(ldexp, int)
EMU_MATH(scalbn, int)
inline double abs(double x) { return fabs(x); }
inline float abs(float x) { return fabs(x); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline double fmin(double a, double b) { return min(a, b); }
inline double fmax(double a, double b) { return max(a, b); }
inline float fminf(float a, float b) { return min(a, b); }
inline float fmaxf(float a, float b) { return max(a, b); }
inline double copysign(double a, double b) { return __builtin_copysign(a, b); }
#define EMU_TEST(name)                                                                            \
    inline bool name(float x) { return __builtin_##name(x); }                                     \
    inline bool name(double x) { return __builtin_##name(x); }
EMU_TEST(isnan)
EMU_TEST(isinf)
EMU_TEST(isfinite)
EMU_TEST(signbit)

// The two functions that a compiled kernel exports.
namespace emu {

// A parameter's size, negated for floating point; 0 for a pointer.
template <typename T> constexpr signed char code = (T)0.5 == 0.5 ? -(int)sizeof(T) : sizeof(T);
template <typename T> constexpr signed char code<T*> = 0;

template <typename... T> inline int describe(void (*)(T...), signed char* codes) {
    ((*codes++ = code<T>), ...);
    return sizeof...(T);
}

template <int... At> struct Positions {};
template <auto Kernel, typename... T, int... At>
inline void call(const Bits* arguments, Positions<At...>) {
    Kernel(from_bits<T>(arguments[At])...);
}
template <auto Kernel, typename... T> inline void call(void (*)(T...), const Bits* arguments) {
    call<Kernel, T...>(arguments, Positions<__integer_pack(sizeof...(T))...>());
}

}  // namespace emu

// Flattened, because g++ does not instrument a struct that a call takes or returns.
#define EMU_EXPORT(...)                                                                           \
    extern "C" __attribute__((visibility("default"), flatten)) void emu_thread(                   \
        const emu::Bits* arguments) {                                                             \
        emu::call<&__VA_ARGS__>((decltype(&__VA_ARGS__))nullptr, arguments);                      \
    }                                                                                             \
    extern "C" __attribute__((visibility("default"))) int emu_describe(signed char* codes) {      \
        return emu::describe((decltype(&__VA_ARGS__))nullptr, codes);                             \
    }
