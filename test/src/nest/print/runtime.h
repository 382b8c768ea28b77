#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// The plugin leaves these alone, so only kernels are under test.
#define HARNESS static __attribute__((noinline, optnone))

static jmp_buf stopped;
HARNESS _Noreturn void stop(void) { longjmp(stopped, 1); }

// Any bits are a value of the kinds before KIND_f32.
enum kind {
  KIND_u8, KIND_i8, KIND_u16, KIND_i16, KIND_u32, KIND_u64, KIND_u128,
  KIND_f32, KIND_f64, KIND_f16, KIND_f80, KIND_flag, KIND_u7, KIND_u24, KIND_u37, KIND_u100
};
static const size_t kind_bytes[] = {
  [KIND_f32] = 4, 8, 2, sizeof(f80), 1, sizeof(u7), sizeof(u24), sizeof(u37), sizeof(u100)
};
static struct { char *start; size_t bytes, step; enum kind kind; char *mapping; size_t mapped; } watched[64];
static int watched_count, at_page_end;
static u64 seed, hash;

// Fills memory with random integers, or with floats from -1 to 1, and hashes it after the call.
HARNESS void watch(enum kind kind, void *start, size_t bytes) {
  size_t step = kind >= KIND_f32 ? kind_bytes[kind] : bytes % 8 ? 1 : 8;
  watched[watched_count++] = (__typeof__(*watched)){start, bytes, step, kind};
  for (char *p = start; p + step <= (char *)start + bytes; p += step) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    u64 bits = seed ^ seed >> 32;
    switch (kind) {
    case KIND_f16: *(f16 *)p = (int64_t)seed * 0x1p-63f; break;
    case KIND_f32: *(f32 *)p = (int64_t)seed * 0x1p-63f; break;
    case KIND_f64: *(f64 *)p = (int64_t)seed * 0x1p-63; break;
    case KIND_f80: *(f80 *)p = (int64_t)seed * 0x1p-63l; break;
    case KIND_flag: *(flag *)p = seed >> 63; break;
    case KIND_u7: *(u7 *)p = bits; break;
    case KIND_u24: *(u24 *)p = bits; break;
    case KIND_u37: *(u37 *)p = bits; break;
    case KIND_u100: *(u100 *)p = (u100)seed << 64 | bits; break;
    default: if (step == 8) memcpy(p, &bits, 8); else *(u8 *)p = bits;
    }
  }
}

// One end of the array touches a page that faults; each call chooses which.
HARNESS void *allocate(enum kind kind, size_t bytes) {
  size_t page = sysconf(_SC_PAGESIZE), rounded = (bytes + page - 1) / page * page;
  char *mapping = mmap(0, rounded + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *start = mapping + page;
  // QEMU refuses to protect no bytes.
  if (mapping == MAP_FAILED || (rounded && mprotect(start, rounded, PROT_READ | PROT_WRITE))) abort();
  // On 32-bit x86, the size of a long double does not divide that of a page.
  size_t skipped = at_page_end && kind == KIND_f80 ? rounded % sizeof(f80) : 0;
  watch(kind, start + skipped, rounded - skipped);
  watched[watched_count - 1].mapping = mapping, watched[watched_count - 1].mapped = rounded + 2 * page;
  return at_page_end ? start + rounded - bytes : start;
}

// Padding does not count and all NaNs hash alike, since C leaves their bits open.
HARNESS void finish_call(void) {
  while (watched_count) {
    __typeof__(*watched) w = watched[--watched_count];
    for (char *p = w.start; p + w.step <= w.start + w.bytes; p += w.step) {
      u64 bits = *(u8 *)p;
      if (w.step >= 8) memcpy(&bits, p, 8);
      if (w.step == 4) memcpy(&bits, p, 4);
      if (w.step == 2) memcpy(&bits, p, 2);
      switch (w.kind) {
      case KIND_f16: if (*(f16 *)p != *(f16 *)p) bits = 1; break;
      case KIND_f32: if (*(f32 *)p != *(f32 *)p) bits = 1; break;
      case KIND_f64: if (*(f64 *)p != *(f64 *)p) bits = 1; break;
      case KIND_f80: bits = *(f80 *)p != *(f80 *)p ? 1 : 3 * bits + ((u8)p[9] << 8 | (u8)p[8]); break;
      case KIND_u7: bits = *(u7 *)p; break;
      case KIND_u24: bits = *(u24 *)p; break;
      case KIND_u37: bits = *(u37 *)p; break;
      case KIND_u100: bits = 3 * bits + (u64)(*(u100 *)p >> 64); break;
      default: break;
      }
      hash = (hash ^ hash >> 29 ^ bits) * 0x9e3779b97f4a7c15u;
    }
    if (w.mapping) munmap(w.mapping, w.mapped);
  }
}

// Both copies of the kernel get the same data.
HARNESS void start_call(int at_end) { seed = 1, at_page_end = at_end; }

HARNESS void report(const char *kernel) {
  printf("%s %016llx\n", kernel, (unsigned long long)hash);
  hash = 0;
}
