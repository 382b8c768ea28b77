// Away from the borders that cut a window short, a strip runs its taps without masks.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: env LORY_LOG=lory_loops::lower=trace %traced %clang -O3 %s -o %t 2>&1 | FileCheck %s
// RUN: sh -ec 'for n in 5000 5003; do %passes %t $n; done'
// RUN: %forced %clang -O3 %s -o %t
// RUN: sh -ec 'for n in 1 2 5 9 10 11 12 13 19 40; do %passes %t $n; done'
// CHECK: if
// CHECK-NOT: active
// CHECK: for {{c[0-9]+}} = 0 to 3 step 1
// CHECK-NOT: active
// CHECK: else {
// CHECK: active
#include "support.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

KERNEL void kernel(int n, double *restrict y, const double *x, const double *weights) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int k = MAX(2 - i, 0); k < MIN(5, n + 2 - i) - 1; k++)
      sum += x[i + k - 2] * weights[k];
    y[i] = sum;
  }
}

int main(int argc, char **argv) {
  int n = ARG(1);
  double *y = doubles(n);
  kernel(n, y, doubles(n), doubles(4));
  SHOW(y, n);
}
