// Equal regions share one function, as the inlined copies of a nest do. Those that differ in anything do not.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %traced %clang -O3 %s -o %t
// RUN: %passes %t 150 | count 6
//
// Tracing gives each region a text of its own, so the shared code runs without it.
// RUN: %clang -O3 -g %s -o %t -mllvm -lory-codegen-verify
// RUN: nm %t | grep '\.lory' | count 3
// RUN: %t 150 | diff - %t.expected
// RUN: %clang -O3 -fopenmp=libomp -mllvm -lory-parallel -mllvm -lory-codegen-verify %s -o %t
// RUN: nm %t | grep '\.lory.worker' | count 3
// RUN: %t 150 | diff - %t.expected
#include "support.h"

#define PRODUCT(sign, factor)      \
  for (long i = 0; i < n; i++)     \
    for (long j = 0; j < n; j++)   \
      for (long k = 0; k < n; k++) \
        c[i * n + j] sign a[i * n + k] * b[k * n + j] * factor

static inline __attribute__((always_inline)) void product(long n, double *c, const double *a, const double *b) {
  PRODUCT(+=, 0.01);
  SHOW(c, n * n);
}

KERNEL void kernel_copies(long n, double *a, double *b, double *c) {
  product(n, c, a, b);
  product(n, a, b, c);
  product(n, b, c, a);
}

KERNEL void kernel_elsewhere(long n, double *a, double *b, double *c) { product(n, c, b, a); }
KERNEL void kernel_other_operation(long n, double *a, double *b, double *c) { PRODUCT(-=, 0.01); }
KERNEL void kernel_other_constant(long n, double *a, double *b, double *c) { PRODUCT(+=, 0.02); }

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  kernel_copies(n, a, b, c);
  kernel_elsewhere(n, a, b, c);
  kernel_other_operation(n, a, b, c);
  kernel_other_constant(n, a, b, c);
  SHOW(c, n * n);
}
