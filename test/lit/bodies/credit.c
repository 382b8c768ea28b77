// The results stay the same on data that make a vector loop hand over to the source's loop midway.
//
// RUN: %plain-clang -O3 -march=x86-64-v3 %s -o %t.plain
// RUN: %forced %clang -O3 -march=x86-64-v3 %s -mllvm -lory-bodies-first -o %t
// RUN: env 'EMULATOR=qemu-x86_64 -cpu max' %agrees %t | grep 'check passed' | count 2
#include "../Inputs/support.h"

KERNEL long kernel_last_peak(long n, const double *x) {
  double best = -1;
  long at = 0;
  for (long i = 0; i < n; i++)
    if (x[i] > best)
      best = x[i], at = i;
  return at;
}

KERNEL void kernel_halvings(long n, double *y, const double *x) {
  for (long i = 0; i < n; i++) {
    double z = x[i];
    while (z > 1)
      z *= 0.5;
    y[i] = z;
  }
}

SUPPORT int start(long n) {
  double *x = doubles(n), *y = doubles(n);
  for (long period = 1; period <= 16; period *= 16) {
    for (long i = 0; i < n; i++)
      x[i] = i % period ? 3 : 1e30 * (i < n - 50 ? i + 1 : 1);
    printf("%ld\n", kernel_last_peak(n, x));
    kernel_halvings(n, y, x), SHOW(y, n);
  }
  return 0;
}

int main(void) { return start(1003); }
