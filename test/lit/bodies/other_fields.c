// The fields that a wide load passes over raise no exception. LLVM's own vectorizer is off, since it lets them.
//
// DEFINE: %{flags} = -O2 -fno-vectorize -fno-slp-vectorize %s -lm
// RUN: %plain-clang %{flags} -o %t.plain
// RUN: %forced %clang %{flags} -mllvm -lory-bodies-first -o %t -Rpass=lory 2>&1 | grep 'body vectorized'
// RUN: %passes %t 64 | grep kernel && FileCheck %s < %t.actual
//
// The same holds of a region's new loops.
// RUN: rm -f %t.written && %clang %{flags} -o %t -mllvm -lory-write-schedules=%t.written
// RUN: sed '/^region "kernel"/q' %t.written > %t.schedules && echo 'vectorize S0.i1 by 4' >> %t.schedules
// RUN: %traced %clang %{flags} -o %t -mllvm -lory-schedules=%t.schedules -Rpass=lory 2>&1 | grep 'vectorized 4 wide'
// RUN: %passes %t 64 | grep kernel && FileCheck %s < %t.actual
// CHECK: overflow 0
#include "../Inputs/support.h"
#include <fenv.h>
#include <float.h>

struct pair {
  float used, huge;
};

KERNEL void kernel(long n, float sums[restrict n][n], struct pair a[restrict n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      sums[i][j] = a[i][j].used * a[i][j].used;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  struct pair *a = malloc(n * n * sizeof *a);
  float *sums = malloc(n * n * sizeof *sums);
  for (volatile long i = 0; i < n * n; i++)
    a[i] = (struct pair){i, FLT_MAX};
  feclearexcept(FE_ALL_EXCEPT);
  kernel(n, (void *)sums, (void *)a);
  printf("overflow %d\n", !!fetestexcept(FE_OVERFLOW));
  SHOW(sums, n * n);
}
