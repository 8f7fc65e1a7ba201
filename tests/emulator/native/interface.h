// What a kernel's shim (device.h) may ask of the emulator's runtime.
#pragma once

struct uint3 {
    unsigned x, y, z;
};

namespace emu {

typedef unsigned long long Bits;

enum WarpOperation { SYNC_WARP, SHUFFLE, BALLOT, MATCH };

#pragma GCC visibility push(default)
int barrier(bool predicate);  // returns how many threads passed true
Bits meet_warp(WarpOperation operation, unsigned mask, Bits value, int source_lane);
Bits begin_atomic(void* address, int size, bool reads);  // returns the old value
void end_atomic(void* address, int size, Bits value);
void fence();
void check_read_only(const void* address, int size);
void check_launch_bounds(int most_threads, int fewest_blocks = 0);
[[noreturn]] void trap(const char* why);
#pragma GCC visibility pop

}  // namespace emu
