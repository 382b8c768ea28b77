// A single loop over all elements stays out of the region of the nest before it, whose rows it would overrun.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %traced %clang -O2 %s -o %t
// RUN: %passes %t 40 | grep 'depth 3' | count 3
#include "../Inputs/support.h"

#define PRODUCT_THEN_SCALE(name, count)                                        \
  KERNEL void name(long n, long size, double *c, double *a, double *b) {       \
    for (long i = 0; i < n; i++)                                               \
      for (long j = 0; j < n; j++)                                             \
        for (long k = 0; k < n; k++)                                           \
          c[i * n + j] += a[i * n + k] * b[k * n + j];                         \
    for (long at = 0; at < count; at++)                                        \
      c[at] *= 3;                                                              \
  }

PRODUCT_THEN_SCALE(kernel_product, n * n)
PRODUCT_THEN_SCALE(kernel_variable, size)
PRODUCT_THEN_SCALE(kernel_constant, 1000)

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  kernel_product(n, n * n, c, a, b);
  kernel_variable(n, n * n, c, a, b);
  kernel_constant(n, n * n, c, a, b);
  SHOW(c, n * n);
}
