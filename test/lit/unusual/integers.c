// Counters, bounds and elements that are wider than 64 bits, or of odd widths.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t
// RUN: %agrees %t 37 | FileCheck %s
// RUN: %stressed %clang -O3 %s -o %t
// RUN: %agrees %t 37 | FileCheck %s
//
// CHECK: kernel_wide_elements {{.*}} check passed, depth 3

#include "support.h"

KERNEL void kernel_wide_counters(__int128 first, __int128 end, long n, double *a) {
  for (__int128 i = first; i < end; i++)
    for (__int128 j = first; j < end; j++) a[(j - first) * n + (i - first)] += (double)(i >> 60);
}

KERNEL void kernel_odd_counters(unsigned _BitInt(5) first, _BitInt(70) n, double *a) {
  for (unsigned _BitInt(5) i = first; i != 3; i++)
    for (_BitInt(70) j = 0; j < n; j++) a[j * n + i] += a[j];
}

KERNEL void kernel_wide_elements(long n, unsigned __int128 *c, long double *d, int *a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) {
        c[i * n + j] = c[i * n + j] * 1000003 + a[i * n + k] * a[k * n + j];
        d[i * n + j] += a[k * n + j] / 3.0L;
      }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  unsigned __int128 *c = calloc(n * n, sizeof *c);
  long double *d = calloc(n * n, sizeof *d);
  for (int shift = 0; shift < 100; shift += 9) {
    __int128 first = ((__int128)1 << shift) - 5;
    kernel_wide_counters(first, first + n, n, a);
  }
  kernel_odd_counters(20, n, a);
  kernel_wide_elements(n, c, d, ints(n * n, 1000));
  SHOW(a, n * n);
  SHOW(c, n * n);
  printf("%La\n", d[n + 2]);
}
