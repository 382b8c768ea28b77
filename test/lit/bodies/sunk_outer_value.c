// A store that leaves its inner loop may hold a value from outside it, which is ready only after that loop.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 -fno-unroll-loops -mllvm -lory-bodies-first %s -o %t 2>&1 | count 0
// RUN: %agrees %t | grep 'check passed, .*body'
#include "support.h"

KERNEL void kernel(long n, double *before, double *restrict peaks, const double *x) {
  double last = 1;
  for (long j = 0; j < n; j++) {
    double peak = 0;
    for (long k = 0; k < n; k++) {
      before[j] = last;
      peak = peak > x[k * n + j] ? peak : x[k * n + j];
    }
    peaks[j] = peak;
    last = x[j];
  }
}

SUPPORT int start(long n) {
  double *before = doubles(n), *peaks = doubles(n);
  kernel(n, before, peaks, doubles(n * n));
  SHOW(before, n);
  SHOW(peaks, n);
  return 0;
}

int main(void) { return start(53); }
