// The `fmin` of -0 and a converted 0 has the sign that it has in the plain build.
//
// RUN: %plain-clang -O3 %s -lm -o %t.plain
// RUN: %forced %clang -O3 %s -lm -mllvm -lory-bodies-first -o %t -Rpass=lory 2>&1 | FileCheck %s --implicit-check-not=remark:
// RUN: %agrees %t 300 | grep 'kernel_scaled.*check passed'
#include "../Inputs/support.h"
#include <math.h>

KERNEL float kernel_converted(long n, float least, const unsigned short *x) {
  for (long i = 0; i < n; i++)
    least = fminf(least, x[i]);
  return least;
}

KERNEL float kernel_scaled(long n, float least, float scale, const unsigned short *x) {
  // CHECK: :[[@LINE+1]]:3: remark: body vectorized
  for (long i = 0; i < n; i++)
    least = fminf(least, scale * x[i]);
  return least;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  unsigned short *x = malloc(n * sizeof *x);
  for (volatile long i = 0; i < n; i++)
    x[i] = i != 100;
  printf("%a %a\n", kernel_converted(n, -0.0f, x), kernel_scaled(n, -0.0f, argc, x));
}
