// A lane that has left an inner loop makes none of its calls. Without errno, LLVM would run them ahead of each lane's test.
//
// RUN: %plain-clang -O3 -fno-math-errno %s -lm -o %t.plain
// RUN: %forced %clang -O3 -fno-math-errno %s -lm -mllvm -lory-bodies-first -o %t
// RUN: %passes %t
// RUN: FileCheck %s < %t.actual
// CHECK: exceptions 0
#include "../Inputs/support.h"
#include <fenv.h>
#include <math.h>

KERNEL void kernel(long n, long m, double *restrict y, const double *restrict x) {
  for (long i = 0; i < n; i++) {
    double t = x[i];
    for (long j = 0; j < m && t < 4; j++) {
      t = t * t + x[i];
      y[i * m + j] = log(x[i + j]);
    }
  }
}

SUPPORT int start(long n, long m) {
  double *x = doubles(n + m), *y = doubles(n * m);
  feclearexcept(FE_ALL_EXCEPT);
  kernel(n, m, y, x);
  printf("exceptions %d\n", fetestexcept(FE_INVALID | FE_DIVBYZERO)), SHOW(y, n * m);
  return 0;
}

int main(void) { return start(100, 20); }
