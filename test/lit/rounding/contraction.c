// With -ffp-contract=fast, clang's back end fuses products and sums whatever their flags say.
//
// DEFINE: %{flags} = -O3 -march=x86-64-v3 -ffp-contract=fast %s
// RUN: %plain-clang %{flags} -o %t.plain
// RUN: %forced %clang %{flags} -o %t -Rpass-missed=lory 2>&1 | FileCheck %s
// RUN: env 'EMULATOR=qemu-x86_64 -cpu max' %passes %t 37 | count 3
// RUN: %stressed %clang %{flags} -o %t
// RUN: env 'EMULATOR=qemu-x86_64 -cpu max' %passes %t 37 | count 3
#include "support.h"

#define ARRAYS long n, double c[restrict][n], double a[restrict][n], double *restrict x

KERNEL void kernel_hoisted(ARRAYS) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      c[i][j] += x[j] * a[0][j];
}

KERNEL void kernel_fused(ARRAYS) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      c[i][j] -= x[i] * a[i][0];
}

KERNEL void kernel_stored(ARRAYS) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i][j] *= x[i];
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      c[i][j] += a[i][j];
}

// The vector loop has alias checks, under which the product is hoisted. The scalar loop fuses it.
KERNEL void versioned(long n, double c[][n], double a[][n], double *x) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      // CHECK: not optimized: whether the product at line [[@LINE+1]] is rounded {{.*}} LLVM's later passes
      c[i][j] += x[i] * a[i][0];
}

// Unrolling decides the test, and the product then meets its sum.
KERNEL void alternating(ARRAYS) {
  double sum = 0;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      if (j % 2)
        sum *= x[j];
      // CHECK: not optimized: whether the product at line {{.*}} is rounded {{.*}} LLVM's later passes
      c[j][i] = sum += a[i][j];
    }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  void (*each[])(ARRAYS) = {kernel_hoisted, kernel_fused, kernel_stored, versioned, alternating};
  for (int index = 0; index < 5; index++) {
    double *c = doubles(n * n);
    each[index](n, (void *)c, (void *)doubles(n * n), doubles(n));
    SHOW(c, n * n);
  }
}
