// One flag transforms a nest at -O2 and -O3, and the result keeps its bits.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %traced %clang -O2 %s -o %t
// RUN: %passes %t 203 | FileCheck %s
// RUN: %traced %clang -O3 -g -fPIC %s -o %t
// RUN: %passes %t 203 | FileCheck %s
// CHECK: lory: kernel {{.*}}: check passed, depth 3{{$}}
// CHECK-NOT: lory
#include "support.h"

KERNEL void kernel(int n, double *c, const double *a, const double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

int main(int argc, char **argv) {
  int n = ARG(1);
  double *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  kernel(n, c, a, b);
  kernel(n, a, b, c);
  SHOW(a, n * n);
}
