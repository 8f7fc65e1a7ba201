// Check every access: is it inside a buffer, is the memory initialised, and does it race?
#pragma once

#include <cstdlib>
#include <cstring>

#include "ordering.h"

// The history of one granule. Two concurrent readers are enough: no writer can be both.
struct Cell {
    Stamp write, reads[2], atomics[2];
};

// One allocation or shared variable; mirrored in launch.py. Granules start wide, and split when
// something narrower touches them.
struct Buffer {
    uintptr_t start;
    size_t size;
    unsigned char* unwritten;  // per byte, or null if all of it is written
    Cell* cells;
    int granule_shift;
    bool shared;
};

// The part of a buffer that this launch may touch; mirrored in launch.py.
struct Region {
    uintptr_t start;
    size_t size;
    Buffer* buffer;
    const char* name;
};

enum Access { READ, RACY_READ, WRITE, ATOMIC, ATOMIC_STORE };
static const char* const ACCESS_NAMES[] = {"read", "read", "write", "atomic", "atomic"};

[[noreturn]] static void out_of_bounds(uintptr_t address, size_t size, Access access, Site site) {
    const auto distance = [&](const Region& region) {
        if (address < region.start) return region.start - address;
        return address - std::min(address, region.start + region.size);
    };
    const Region* nearest =
        std::min_element(launch->regions, launch->regions + launch->n_regions,
                         [&](const Region& a, const Region& b) { return distance(a) < distance(b); });
    if (address < 1 << 20) fault(site, "out-of-bounds %s through a null pointer", ACCESS_NAMES[access]);
    fault(site, "out-of-bounds %s of %zu bytes at byte %td of %s, which has %zu",
          ACCESS_NAMES[access], size, address - nearest->start, nearest->name, nearest->size);
}

// Null for memory that needs no checks.
static inline const Region* find_region(uintptr_t address, size_t size, Access access, Site site) {
    static unsigned char guesses[1024];  // a line of code mostly stays with one buffer
    const auto holds = [&](int index) {
        const Region& region = launch->regions[index];
        return address - region.start < region.size && address + size <= region.start + region.size;
    };
    unsigned char& guess = guesses[site % sizeof guesses];
    if (guess < launch->n_regions && holds(guess)) return &launch->regions[guess];
    for (int index = 0; index < launch->n_regions; ++index)
        if (holds(index)) return &launch->regions[guess = index];
    if (access == READ && launch->image <= address && address < launch->image_end) return nullptr;
    out_of_bounds(address, size, access, site);
}

static void split_granules(Buffer& buffer, int shift) {
    const size_t n_cells = (buffer.size >> shift) + 1;
    Cell* cells = static_cast<Cell*>(calloc(n_cells, sizeof(Cell)));
    if (buffer.cells)
        for (size_t at = 0; at < n_cells; ++at)
            cells[at] = buffer.cells[at >> (buffer.granule_shift - shift)];
    free(buffer.cells);
    buffer.cells = cells;
    buffer.granule_shift = shift;
}

struct Visit {
    const Region& region;
    uintptr_t address;
    Access access;
    Site site;
    Stamp since;

    void must_follow(Stamp earlier, const char* what) const {
        if (ordered_by_barriers(earlier, since) || ordered_by_fences(earlier)) return;
        launch->sites[1] = site_of(earlier);
        fault(site, "data race in %s memory: %s at byte %td of %s, after %s by thread %d of %s block",
              region.buffer->shared ? "shared" : "global", ACCESS_NAMES[access],
              address - region.start, region.name, what, thread_of(earlier),
              earlier < block_began ? "another" : "this");
    }

    // Keep the two accesses that a later one is least likely to follow.
    void remember(Stamp (&kept)[2], Stamp stamp) const {
        if (ordered_by_barriers(kept[0], since)) kept[0] = stamp;
        else if (thread_of(kept[0]) / 32 == thread_of(kept[1]) / 32) kept[1] = stamp;
        else if (ordered_by_barriers(kept[1], since)) kept[1] = stamp;
    }

    [[noreturn]] void uninitialised() const {
        fault(site, "uninitialised %s memory: %s at byte %td of %s",
              region.buffer->shared ? "shared" : "global", ACCESS_NAMES[access],
              address - region.start, region.name);
    }
};

template <Access access>
static inline void check_access(const void* pointer, size_t size, Site site) {
    const uintptr_t address = reinterpret_cast<uintptr_t>(pointer);
    if (address - reinterpret_cast<uintptr_t>(&local_memory) < sizeof local_memory) return;
    if (!launch) return;
    count_step(site);
    const Region* region = find_region(address, size, access, site);
    if (!region) return;
    Buffer& buffer = *region->buffer;
    const size_t offset = address - buffer.start;
    const int shift = __builtin_ctzll(offset | size | 16);
    if (!buffer.cells || shift < buffer.granule_shift) split_granules(buffer, shift);

    constexpr bool reads = access != WRITE && access != ATOMIC_STORE;
    constexpr bool atomic = access == ATOMIC || access == ATOMIC_STORE;
    const Visit visit{*region, address, access, site, buffer.shared ? block_began : launch_began};
    const Stamp stamp = now | Stamp(threadIdx.x) << SITE_BITS | site_of(site - launch->image);
    Cell* const first = buffer.cells + (offset >> buffer.granule_shift);
    for (Cell* cell = first; cell < first + (size >> buffer.granule_shift); ++cell) {
        if (reads && buffer.shared && cell->write < block_began && cell->atomics[0] < block_began)
            visit.uninitialised();
        if (access == RACY_READ) continue;
        visit.must_follow(cell->write, "a write");
        if (access != READ)
            for (Stamp read : cell->reads) visit.must_follow(read, "a read");
        if (!atomic)
            for (Stamp earlier : cell->atomics) visit.must_follow(earlier, "an atomic");
        if (access == WRITE) cell->write = stamp;
        else visit.remember(atomic ? cell->atomics : cell->reads, stamp);
    }
    if (buffer.unwritten) {
        if (!reads) memset(buffer.unwritten + offset, 0, size);
        else if (std::count(buffer.unwritten + offset, buffer.unwritten + offset + size, 0) != long(size))
            visit.uninitialised();
    }
}

Bits emu::begin_atomic(void* address, int size, bool reads) {
    const Site site = CALL_SITE;
    if (reinterpret_cast<uintptr_t>(address) % size) fault(site, "misaligned atomic");
    maybe_yield();
    if (reads) check_access<ATOMIC>(address, size, site);
    else check_access<ATOMIC_STORE>(address, size, site);
    note_atomic(address, true);
    return size == 4 ? *static_cast<unsigned*>(address) : *static_cast<Bits*>(address);
}

void emu::end_atomic(void* address, int size, Bits value) {
    if (size == 4) *static_cast<unsigned*>(address) = value;
    else *static_cast<Bits*>(address) = value;
}

// __ldg goes through a cache that stores do not update, whatever barriers lie between.
void emu::check_read_only(const void* pointer, int size) {
    const Site site = CALL_SITE;
    const uintptr_t address = reinterpret_cast<uintptr_t>(pointer);
    const Region* region = find_region(address, size, READ, site);
    if (!region) return;
    const Buffer& buffer = *region->buffer;
    if (buffer.shared) fault(site, "__ldg of %s, which is shared memory", region->name);
    if (!buffer.cells) return;
    const Cell& cell = buffer.cells[(address - buffer.start) >> buffer.granule_shift];
    if (std::max(cell.write, cell.atomics[0]) >= launch_began)
        fault(site, "stale read: __ldg of %s, which this launch writes", region->name);
}
