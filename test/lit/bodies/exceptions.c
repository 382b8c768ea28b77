// Lanes that are off, and the vector form of a conversion, raise no exception and leave errno alone.
//
// RUN: %plain-clang -O3 -march=x86-64-v3 %s -lm -o %t.plain
// RUN: %forced %clang -O3 -march=x86-64-v3 %s -lm -mllvm -lory-bodies-first -o %t
// RUN: env 'EMULATOR=qemu-x86_64 -cpu max' %agrees %t | grep 'check passed' | count 6
// RUN: FileCheck %s < %t.actual
//
// The same holds of a region's new loops.
// RUN: %forced %clang -O3 -march=x86-64-v3 %s -lm -o %t -mllvm -lory-only-func=logarithm -mllvm -lory-vectorize-bodies=false
// RUN: env 'EMULATOR=qemu-x86_64 -cpu max' %agrees %t | grep 'check passed'
// CHECK: errno 0, exceptions 0
#include "../Inputs/support.h"
#include <errno.h>
#include <fenv.h>
#include <math.h>

// LLVM has made a select of each of the first two.
KERNEL double kernel_logarithm(long n, double *y, const double *x) {
  double sum = 0;
  for (long i = 0; i < n; i++)
    y[i] = x[i] > 0 ? log(x[i]) : 1, sum += y[i];
  return sum;
}

KERNEL double kernel_quotient(long n, double *y, const double *x) {
  double sum = 0;
  for (long i = 0; i < n; i++)
    y[i] = x[i] != 0 ? 1 / x[i] : 1, sum += y[i];
  return sum;
}

KERNEL float kernel_conversion(long n, unsigned *y, const float *x) {
  float sum = 0;
  for (long i = 0; i < n; i++)
    y[i] = x[i], sum += x[i];
  return sum;
}

// A lane that has left would overflow in the iterations that the others still need.
KERNEL void kernel_squares(long n, double *y, const double *x) {
  for (long i = 0; i < n; i++) {
    double z = fabs(x[i]) + 1.0001;
    while (z < 1e100)
      z *= z;
    y[i] = z;
  }
}

// After its last iteration, the source does not square again. The second loop's product serves its test and its body.
KERNEL void kernel_escape(long n, long m, double *restrict y, const double *x) {
  for (long i = 0; i < n; i++) {
    double t = 0;
    for (long j = 0; j < m && t * t < 4; j++)
      t = t * t + x[j * n + i];
    y[i] = t;
  }
}

KERNEL void kernel_unfused_escape(long n, long m, double *restrict y, const double *x) {
#pragma STDC FP_CONTRACT OFF
  for (long i = 0; i < n; i++) {
    double t = 0;
    for (long j = 0; j < m && t * t < 4; j++)
      t = t * t + x[j * n + i];
    y[i] += t;
  }
}

SUPPORT int start(long n) {
  double *x = doubles(n), *y = doubles(n), sums = 0;
  float *large = (float *)doubles(n);
  for (long i = 0; i < n; i++)
    x[i] = (i % 3 - 1) * (i % 5 ? x[i] : 1e90), large[i] = 3e9f;
  double *terms = doubles(20 * n), *escaped = doubles(n);
  for (long i = 0; i < 20 * n; i++)
    terms[i] *= i < 19 * n ? 0.2 : 1e200;
  errno = 0, feclearexcept(FE_ALL_EXCEPT);
  sums += kernel_logarithm(n, y, x);
  sums += kernel_quotient(n, y, x);
  sums += kernel_conversion(n, (unsigned *)y, large);
  kernel_squares(n, y, x);
  kernel_escape(n, 20, escaped, terms);
  kernel_unfused_escape(n, 20, escaped, terms);
  int error = errno, raised = fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  printf("errno %d, exceptions %d, %a\n", error, raised, sums), SHOW(y, n), SHOW(escaped, n);
  return 0;
}

int main(void) { return start(100); }
