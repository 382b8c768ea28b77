// A shift or division of `y * stride` suggests that the stride is a multiple. Where it is none, the rows stay where they are.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 %s -o %t
// RUN: %passes %t shift 400
// RUN: %traced %clang -O3 %s -o %t
// RUN: sh -ec 'for k in quotient remainder; do %passes %t $k 384; %agrees %t $k 400; done'
//
// A division that may not run says nothing of the stride, so each row is a region.
// RUN: %t.plain untaken 4100 > %t.expected
// RUN: %t untaken 4100 2> %t.trace | diff - %t.expected
// RUN: grep 'kernel_untaken .* check passed, depth 1' %t.trace
#include "support.h"

KERNEL void kernel_shift(long rows, long used, long pitch, long limit, double *p, const double *r) {
  for (long x = 0; x < used; x++)
    for (long y = 0; y < rows; y++) {
      double s = 1;
      if ((y * pitch) >> 5 < limit)
        s = r[y];
      p[y * pitch + x] += s;
    }
}

#define GROUPS(name, test, at)                                                                                         \
  KERNEL void name(long rows, long pitch, long size, long limit, double *restrict p, const int8_t *w, double *r) {     \
    for (long y = 0; y < rows; y++)                                                                                    \
      for (long start = 0; start + size <= pitch; start += size) {                                                     \
        long first = y * pitch + start;                                                                                \
        double s = 1;                                                                                                  \
        if (test)                                                                                                      \
          s = r[at];                                                                                                   \
        for (long k = 0; k < size; k++)                                                                                \
          p[first + k] = w[first + k] * s;                                                                             \
      }                                                                                                                \
  }

GROUPS(kernel_quotient, first / size < limit, y)
GROUPS(kernel_remainder, first % size == 0, y)
GROUPS(kernel_untaken, y > limit, first / size)

int main(int argc, char **argv) {
  long rows = 67 + argc, pitch = ARG(2), size = 29 + argc, limit = 100 * argc, cells = rows * pitch;
  double *p = doubles(cells), *r = doubles(cells);
  int8_t *w = (int8_t *)doubles(cells);
  switch (*argv[1]) {
  case 's': kernel_shift(rows, limit, pitch, limit, p, r); break;
  case 'q': kernel_quotient(rows, pitch, size, limit, p, w, r); break;
  case 'r': kernel_remainder(rows, pitch, size, limit, p, w, r); break;
  default: kernel_untaken(rows, pitch, size, limit, p, w, r);
  }
  SHOW(p, cells);
}
