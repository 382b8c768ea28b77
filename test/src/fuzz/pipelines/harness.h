#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
#define CLAMP(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))

typedef unsigned Kernel(int n, int m, int p, int steps, elem *A, elem *B, elem *C);

static elem *volatile escaped[3];
static jmp_buf way_out;

/* All NaNs are alike. */
static inline __attribute__((always_inline)) unsigned hash(elem value) {
  unsigned long long bits = 0;
  if (value == value) memcpy(&bits, &value, sizeof value);
  return (bits ^ bits >> 29) * 0x9E3779B97F4A7C15ull >> 32;
}

NOINLINE unsigned peek(int temporary, long at) { return hash(escaped[temporary][at]); }
NOINLINE _Noreturn void leave(void) { longjmp(way_out, 1); }

/* Each array has three planes, and one more at either end for subscripts that stray. */
NOINLINE __attribute__((optnone)) static void run(const char *name, Kernel *kernel, int rank, int may_overlap) {
  static const int sizes[][4] = {
      {0, 0, 0, 1}, {0, 5, 3, 2},  {5, 0, 3, 2},   {6, 7, 0, 1},    {6, 5, 4, 0},   {1, 1, 1, 1},
      {2, 3, 2, 2}, {3, 2, 5, 3},  {1, 19, 4, 2},  {19, 1, 4, 1},   {4, 4, 4, 4},   {7, 9, 5, 5},
      {9, 17, 8, 3}, {13, 8, 19, 2}, {16, 32, 9, 1}, {12, 11, 37, 2}, {37, 35, 6, 6}, {71, 67, 1, 2},
      {190, 261, 1, 2}};
  for (unsigned size = 0; size < sizeof sizes / sizeof *sizes; size++) {
    int n = sizes[size][0], m = sizes[size][1], p = rank == 3 ? sizes[size][2] : 1, steps = sizes[size][3];
    long plane = (n + 2L) * (m + 2) * (p ? p : 1) + 32;
    for (int overlap = 0; overlap < (may_overlap && plane < 4000 ? 4 : 1); overlap++) {
      elem *memory = malloc(15 * plane * sizeof(elem)), *A = memory + plane;
      unsigned state = size;
      for (long at = 0; at < 15 * plane; at++) {
        state = state * 1664525 + 1013904223;
        memory[at] = (elem)(state >> 22) / 7;
      }
      elem *B = overlap == 1 ? A : overlap == 2 ? A + m * p + 1 : A + 5 * plane;
      elem *C = overlap == 3 ? B + 1 : A + 10 * plane;
      if (!setjmp(way_out)) state = kernel(n, m, p, steps, A, B, C);
      printf("%s(%d, %d, %d, %d), overlap %d: returns %x", name, n, m, p, steps, overlap, state);
      for (long at = 0; at < 15 * plane; at++) state = state * 31 + hash(memory[at]);
      printf(", leaves %x\n", state);
      free(memory);
    }
  }
}
