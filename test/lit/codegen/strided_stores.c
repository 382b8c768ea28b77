// A red-black sweep stores to every other element. With AVX-512 that is a masked store.
//
// RUN: %forced %clang -O3 --target=x86_64-linux-gnu -march=znver4 -DKERNEL_ONLY -S %s -o - \
// RUN:   | FileCheck %s
// CHECK: vmovupd %zmm{{[0-9]+}}, {{.*}} {%k{{[1-7]}}}
//
// RUN: %plain-clang -O3 -march=native %s -o %t.plain
// RUN: %forced %clang -O3 -march=native %s -o %t
// RUN: %passes %t 203
// RUN: %passes %t 6
// RUN: %stressed %clang -O3 -march=native %s -o %t
// RUN: %passes %t 203
__attribute__((noinline)) void kernel(long n, double a[n][n]) {
  for (long i = 1; i < n - 1; i++)
    for (long j = 1 + i % 2; j < n - 1; j += 2)
      a[i][j] = (a[i][j - 1] + a[i][j + 1] + a[i - 1][j] + a[i + 1][j]) / 4.1;
}

#ifndef KERNEL_ONLY
#include "support.h"

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  kernel(n, (void *)a);
  SHOW(a, n * n);
}
#endif
