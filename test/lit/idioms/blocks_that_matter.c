// Each of these nests computes something else without its blocks, so it keeps them.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 %s -o %t -Rpass=lory 2>&1 | FileCheck %s --implicit-check-not=unblocked
// CHECK: remark:
// RUN: %agrees %t 37 8
// RUN: %agrees %t 20 1
// RUN: %stressed %clang -O3 %s -o %t
// RUN: %agrees %t 37 5
//
// RUN: %plain-clang -O3 %s -o %t.plain -Dsize=12
// RUN: %stressed %clang -O3 %s -o %t -Dsize=12 -Rpass=lory 2>&1 | FileCheck %s --implicit-check-not=unblocked
// RUN: %agrees %t 37 0
#include "support.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#ifndef size
#define size p
#endif
#define NEST(name)                                                                                 \
  KERNEL void kernel_##name(long n, long p, const double *restrict a, double *restrict c)
#define BLOCKS for (long jj = 0; jj < n; jj += size)
#define ROWS for (long i = 1; i < n; i++)
#define POINTS for (long j = jj; j < MIN(jj + size, n); j++)

// A block reads the next before that is updated.
NEST(backwards) { BLOCKS ROWS POINTS c[i * (n + 1) + j] += c[(i - 1) * (n + 1) + j + 1] / 2; }

// The order of one sum's terms is that of the blocks.
NEST(one_sum) { BLOCKS ROWS POINTS c[0] += a[i * n + j]; }

NEST(partial_sums) {
  BLOCKS ROWS {
    double sum = 0;
    POINTS sum += a[i * n + j];
    c[i] += sum;
  }
}

NEST(once_for_each_block) {
  BLOCKS ROWS {
    c[i] *= 0.75;
    POINTS c[i] += a[i * n + j];
  }
}

// Each block finds another factor.
NEST(changing_factor) {
  BLOCKS ROWS {
    double factor = 1 / c[i * n];
    POINTS c[i * n + j] += factor;
  }
}

NEST(place_in_block) { BLOCKS ROWS POINTS c[i * n + j] += j - jj; }

NEST(overlapping) {
  BLOCKS ROWS for (long j = jj; j < MIN(jj + size + 1, n); j++) c[i * n + j] += a[i * n + j];
}

NEST(skipped_start) { BLOCKS ROWS POINTS if (j != jj) c[i * n + j] += a[i * n + j]; }

// The blocks end before the points do.
NEST(stopped_early) {
  for (long jj = 0; jj < n - 20; jj += size)
    ROWS POINTS c[i * n + j] += a[i * n + j];
}

// The value that starts a block is the first of the block before, and not the last.
NEST(carried) {
  double first = a[0];
  for (long jj = 0; jj < n; jj += size) {
    double before = first;
    first = a[jj + 1];
    POINTS {
      ROWS c[i * n + j] += before;
      before = a[j + 1];
    }
  }
}

int main(int argc, char **argv) {
  void (*kernels[])(long, long, const double *, double *) = {
      kernel_backwards,       kernel_one_sum,        kernel_partial_sums, kernel_once_for_each_block,
      kernel_changing_factor, kernel_place_in_block, kernel_overlapping,  kernel_skipped_start,
      kernel_stopped_early,   kernel_carried};
  long n = ARG(1), count = (n + 1) * (n + 1);
  for (int i = 0; i < sizeof kernels / sizeof *kernels; i++) {
    double *a = doubles(count), *c = doubles(count);
    kernels[i](n, ARG(2), a, c);
    SHOW(c, count);
  }
}
