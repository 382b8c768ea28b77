// Only what gives the same on any thread moves to one: libm's `cbrt`, but not a function that merely has libm's name.
//
// RUN: %plain-clang -O2 -fno-math-errno -fno-builtin-tanh %s -lm -o %t.plain
// RUN: %threaded %clang -O2 -fno-math-errno -fno-builtin-tanh %s -lm %gomp -o %t
// RUN: %passes %t 64 | FileCheck %s
// CHECK: kernel_library {{.*}}, parallel
// CHECK: kernel_namesake {{.*}} check passed, depth 2{{$}}
#include "support.h"

double cbrt(double);
_Thread_local double scale = 1;

KERNEL double tanh(double x) { return x * scale; }

KERNEL void kernel_library(long n, double a[restrict][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i][j] = cbrt(a[i][j]);
}

KERNEL void kernel_namesake(long n, double a[restrict][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i][j] = tanh(a[i][j]);
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  scale = n;
  kernel_library(n, (void *)a);
  kernel_namesake(n, (void *)a);
  SHOW(a, n * n);
}
