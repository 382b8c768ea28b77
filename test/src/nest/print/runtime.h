#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// The plugin leaves these alone, so only kernels are under test.
#define HARNESS static __attribute__((noinline, optnone))

static jmp_buf stopped;
HARNESS _Noreturn void stop(void) { longjmp(stopped, 1); }

enum kind { KIND_u8, KIND_u16, KIND_u32, KIND_u64, KIND_f32, KIND_f64 };
static struct { char *start; size_t bytes; enum kind kind; int mapped; } watched[64];
static int watched_count, at_page_end;
static u64 seed, hash;

// Fills memory with random bits, or with floats from -1 to 1, and hashes it after the call.
HARNESS void watch(enum kind kind, void *start, size_t bytes) {
  watched[watched_count++] = (__typeof__(*watched)){start, bytes, kind, 0};
  size_t step = kind == KIND_f32 || kind == KIND_f64 ? 4 << (kind - KIND_f32) : bytes % 8 ? 1 : 8;
  for (char *p = start; p < (char *)start + bytes; p += step) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    u64 bits = seed ^ seed >> 32;
    if (kind == KIND_f32) *(f32 *)p = (int64_t)seed * 0x1p-63f;
    else if (kind == KIND_f64) *(f64 *)p = (int64_t)seed * 0x1p-63;
    else if (step == 8) memcpy(p, &bits, 8);
    else *(u8 *)p = bits;
  }
}

// One end of the array touches a page that faults; each call chooses which.
HARNESS void *allocate(enum kind kind, size_t bytes) {
  size_t page = sysconf(_SC_PAGESIZE), rounded = (bytes + page - 1) / page * page;
  char *start = mmap(0, rounded + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED || mprotect(start += page, rounded, PROT_READ | PROT_WRITE)) abort();
  watch(kind, start, rounded);
  watched[watched_count - 1].mapped = 1;
  return at_page_end ? start + rounded - bytes : start;
}

// All NaNs hash alike, since C leaves their signs and payloads open.
HARNESS void finish_call(void) {
  size_t page = sysconf(_SC_PAGESIZE);
  while (watched_count) {
    __typeof__(*watched) w = watched[--watched_count];
    size_t step = w.kind == KIND_f32 ? 4 : w.bytes % 8 ? 1 : 8;
    for (char *p = w.start; p < w.start + w.bytes; p += step) {
      u64 bits = *(u8 *)p;
      if (step == 8) memcpy(&bits, p, 8);
      if (step == 4) memcpy(&bits, p, 4);
      if (w.kind == KIND_f32 ? *(f32 *)p != *(f32 *)p : w.kind == KIND_f64 && *(f64 *)p != *(f64 *)p) bits = 1;
      hash = (hash ^ hash >> 29 ^ bits) * 0x9e3779b97f4a7c15u;
    }
    if (w.mapped) munmap(w.start - page, w.bytes + 2 * page);
  }
}

// Both copies of the kernel get the same data.
HARNESS void start_call(int at_end) { seed = 1, at_page_end = at_end; }

HARNESS void report(const char *kernel) {
  printf("%s %016llx\n", kernel, (unsigned long long)hash);
  hash = 0;
}
