// The strides of a view grow away from its contiguous axis, whether that is the last or the first.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 %s -o %t
// RUN: %passes %t 99 11 1 | count 2
// RUN: %passes %t 1 7 63 | count 2
//
// The rows, and then the planes, overlap.
// RUN: %fails %t 99 10 1
// RUN: %fails %t 98 11 1
#include "support.h"

struct view {
  double *data;
  long strides[3];
};

#define BACKWARDS                    \
  for (long k = 0; k < nk; k++)      \
    for (long j = 0; j < nj; j++)    \
      for (long i = 0; i < ni; i++)

KERNEL void kernel_fields(long ni, long nj, long nk, const struct view *to) {
  BACKWARDS {
    double *cell = &to->data[i * to->strides[0] + j * to->strides[1] + k * to->strides[2]];
    *cell = *cell / 3 + j;
  }
}

KERNEL void kernel_arguments(long ni, long nj, long nk, double *to, long si, long sj, long sk) {
  BACKWARDS to[i * si + j * sj + k * sk] = to[i * si + j * sj + k * sk] / 3 + j;
}

int main(int argc, char **argv) {
  static volatile long ni = 7, nj = 9, nk = 11;
  struct view to = {doubles(1000), {ARG(1), ARG(2), ARG(3)}};
  kernel_fields(ni, nj, nk, &to);
  kernel_arguments(ni, nj, nk, to.data, ARG(1), ARG(2), ARG(3));
  SHOW(to.data, 1000);
}
