#include <fenv.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// Each placement, from 0 to 3, moves the copies to another quarter of a cache line, and moves the arrays.
#ifndef PLACEMENT
#define PLACEMENT 0
#endif
#define QUOTED(text) #text
#define PADDING(quarters) ".text\n.p2align 6\n.fill 16 * " QUOTED(quarters)
__asm__(PADDING(PLACEMENT));

Copy plain, lory, traced;
static void drive(Copy *copy);

static jmp_buf stopped;
_Noreturn void stop(void) { longjmp(stopped, 1); }

enum kind { KIND_u8, KIND_u16, KIND_u32, KIND_u64, KIND_f32, KIND_f64, KINDS };
// Data repeats after a prime number of words, too many for a branch predictor to learn.
enum { PERIOD = 32749, PAGE = 4096, MOST_ARRAYS = 64 };
static union { u64 bits[PERIOD]; f32 floats[2 * PERIOD]; f64 doubles[PERIOD]; } patterns[KINDS];
static struct { char *start; size_t bytes; } watched[MOST_ARRAYS];
static int watched_count;

// Floats are positive and below one, so that roots and quotients stay finite.
static void make_patterns(void) {
  u64 seed = 1;
  for (int i = 0; i < 2 * PERIOD; i++) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    patterns[KIND_u64].bits[i / 2] = seed ^ seed >> 32;
    patterns[KIND_f32].floats[i] = patterns[KIND_f64].doubles[i / 2] = 0.0625 + 0.9375 * (seed >> 11) * 0x1p-53;
  }
}

// Fills memory anew for each call, so that values cannot drift. Each array starts elsewhere in the pattern.
static void watch(enum kind kind, void *start, size_t bytes) {
  char *pattern = (char *)&patterns[MAX(kind, KIND_u64)];
  size_t skipped = 8 * (watched_count * 7919 % PERIOD);
  for (size_t done = 0, count; done < bytes; done += count, skipped = 0)
    memcpy((char *)start + done, pattern + skipped, count = MIN(bytes - done, 8 * PERIOD - skipped));
  watched[watched_count++] = (__typeof__(*watched)){start, bytes};
}

// Every call gets the same memory. Arrays are aligned as malloc's are, and start at scattered offsets in a page.
static void *allocate(enum kind kind, size_t bytes) {
  static char *blocks[MOST_ARRAYS];
  char **block = &blocks[watched_count];
  if (!*block && posix_memalign((void **)block, PAGE, bytes + PAGE)) abort();
  char *start = *block + 16 * (watched_count * (44 + 9 * PLACEMENT) + PLACEMENT) % PAGE;
  watch(kind, start, bytes);
  return start;
}

static u64 hash(void) {
  u64 sum = 0;
  for (int i = 0; i < watched_count; i++) {
    char *p = watched[i].start, *end = p + watched[i].bytes;
    for (u64 word; end - p >= 8; p += 8) memcpy(&word, p, 8), sum = (sum ^ sum >> 29 ^ word) * 0x9e3779b97f4a7c15u;
    for (; p < end; p++) sum = (sum ^ sum >> 29 ^ *p) * 0x9e3779b97f4a7c15u;
  }
  return sum;
}

// Not the thread's own clock, which can stand still for a whole call in a virtual machine.
static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000ll + time.tv_nsec;
}

static int64_t started, elapsed;
static int raised;

static void start_call(int guards_end) { watched_count = 0; }

static void start_clock(void) {
  feclearexcept(FE_ALL_EXCEPT);
  started = now();
}

static void finish_call(void) {
  elapsed = now() - started;
  raised = fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
}

// The arguments are the least number of turns and the least number of milliseconds.
int main(int argc, char **argv) {
  int turns = argc > 2 ? atoi(argv[1]) : 10, milliseconds = argc > 2 ? atoi(argv[2]) : 500;
  make_patterns();
  // This call also takes the page faults.
  drive(traced);
  Copy *copies[2] = {plain, lory};
  int64_t best[2] = {INT64_MAX, INT64_MAX}, end = now() + milliseconds * 1000000ll;
  u64 hashes[2];
  for (int turn = 0; turn < turns || now() < end; turn++)
    for (int which = 0; which < 2; which++) {
      drive(copies[which]);
      if (raised && copies[which] == plain) return puts("values are not ordinary"), 0;
      if (turn == 0) hashes[which] = hash();
      best[which] = MIN(best[which], elapsed);
    }
  printf("plain %lld ns, lory %lld ns, speed %.2f, results %s\n", (long long)best[0], (long long)best[1],
         (double)best[0] / best[1], hashes[0] == hashes[1] ? "equal" : "differ");
}
