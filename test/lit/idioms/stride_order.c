// Of two unrelated strides, the smaller is the one that the inner subscripts fill, whichever is declared first.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 9 5 7 35 | count 3
// RUN: %passes %t 9 5 7 38 | count 3
//
// The groups of one record reach into the next.
// RUN: %fails %t 9 5 7 34 | count 3
#include "support.h"

#define ELEMENTS                      \
  for (long i = 0; i < size; i++)     \
    for (long g = 0; g < groups; g++) \
      for (long r = 0; r < records; r++)

KERNEL void kernel_size_first(long size, long pitch, long records, long groups, double *a) {
  ELEMENTS a[g * size + r * pitch + i] = a[g * size + r * pitch + i] * 0.5 + g;
}

KERNEL void kernel_pitch_first(long pitch, long size, long records, long groups, double *a) {
  ELEMENTS a[r * pitch + g * size + i] = a[r * pitch + g * size + i] * 0.5 + r;
}

// The stride with more factors is the smaller.
KERNEL void kernel_halves(long pitch, long size, long records, long groups, long halves, double *a) {
  ELEMENTS for (long h = 0; h < halves; h++) a[r * pitch + (h * groups + g) * size + i] += h - 0.5 * i;
}

int main(int argc, char **argv) {
  long records = ARG(1), groups = ARG(2), size = ARG(3), pitch = ARG(4), all = 2 * (records + 1) * pitch;
  double *a = doubles(all);
  kernel_size_first(size, pitch, records, groups, a);
  kernel_pitch_first(pitch, size, records, groups, a);
  kernel_halves(2 * pitch, size, records, groups, argc - 3, a);
  SHOW(a, all);
}
