// A loop between clamped ends is as short as its window, though ScalarEvolution takes it to be long. Vector code for it
// would never run, and its preparation would slow the loops around it.
//
// RUN: %clang -O3 --target=x86_64-linux-gnu -march=skylake-avx512 -S -emit-llvm %s -o %t.ll -Rpass=lory 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=remark:
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define NEAREST(name, type, first, last)                                       \
  float name(type n, type x, float to, const float *restrict from) {           \
    float least = 1e9;                                                         \
    for (type at = first; at <= last; at++) {                                  \
      float distance = (from[at] - to) * (from[at] - to) / (from[at] + 1);     \
      least = distance < least ? distance : least;                             \
    }                                                                          \
    return least;                                                              \
  }

NEAREST(pair, long, MAX(0, x), MIN(n - 1, x + 1))
NEAREST(three, int, MAX(0, x - 1), MIN(n - 1, x + 1))
NEAREST(five, long, (x < 2 ? 0 : x - 2), (x + 2 < n ? x + 2 : n - 1))
NEAREST(clamped, long, (x = MAX(MIN(x, n - 1), 0), MAX(0, x - 1)), MIN(n - 1, x + 1))
NEAREST(block, unsigned long, x, MIN(n, x + 3))

// Nor does a region of two such loops repay its check, whatever the loop in them.
float nearest_cell(long rows, long columns, long depth, long y, long x, long *found, const float *cells, const float *to) {
  float least = 1e9;
  for (long i = MAX(0, y); i <= MIN(rows - 1, y + 1); i++)
    for (long j = MAX(0, x); j <= MIN(columns - 1, x + 1); j++) {
      float distance = 0;
      for (long k = 0; k < depth; k++) {
        float difference = to[k * rows] - cells[(i * columns + j) * depth + k];
        distance += difference * difference;
      }
      if (distance < least)
        least = distance, *found = i * columns + j;
    }
  return least;
}

// These have no such bound.
// CHECK: :[[@LINE+1]]:1: remark: body vectorized
NEAREST(before, long, MIN(0, x - 1), MIN(n - 1, x + 1))
// CHECK: :[[@LINE+1]]:1: remark: body vectorized
NEAREST(after, int, MAX(0, x - 1), MAX(n - 1, x + 1))
// CHECK: :[[@LINE+1]]:1: remark: body vectorized
NEAREST(wide, int, MAX(0, x - 100), MIN(n - 1, x + 100))
// CHECK: :[[@LINE+1]]:1: remark: body vectorized
NEAREST(aligned, long, (x & 7), x + 2)
