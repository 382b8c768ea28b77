// Under full LTO, a nest meets its callee from another file. Without Lory in the linker, LLVM still vectorizes both.
//
// REQUIRES: llvm22
// RUN: %plain-clang -O3 %s -DCALLEE -DCALLER -o %t.plain
// RUN: %clang -O3 -flto -c %s -DCALLEE -mllvm -lory-wait-for-link -o %t.callee.o
// RUN: %clang -O3 -flto -c %s -DCALLER -mllvm -lory-wait-for-link -o %t.caller.o
// RUN: %traced %plain-clang -O3 -flto -fuse-ld=lld -Wl,--load-pass-plugin=%plugin %t.callee.o %t.caller.o -o %t
// RUN: %passes %t 100 | grep 'kernel .*depth 3'
// RUN: %plain-clang -O3 -flto -fuse-ld=lld -Wl,-mllvm,-pass-remarks=loop-vectorize %t.callee.o %t.caller.o -o %t 2>&1 | grep 'vectorized loop'
void add_scaled(long n, double scale, const double *x, double *y);

#ifdef CALLEE
void add_scaled(long n, double scale, const double *x, double *y) {
  for (long j = 0; j < n; j++)
    y[j] += scale * x[j];
}
#endif

#ifdef CALLER
#include "../Inputs/support.h"

KERNEL void kernel(long n, const double *a, const double *b, double *c) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++)
      add_scaled(n, a[i * n + k], b + k * n, c + i * n);
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *c = doubles(n * n), *b = doubles(n * n);
  kernel(n, doubles(n * n), b, c), SHOW(c, n * n);
}
#endif
