// The nest inside the user's own parallel loop is optimized, whatever the schedule.
//
// RUN: %plain-clang -O2 -fopenmp %s -o %t.plain
// RUN: %stressed %clang -O2 -fopenmp %s -o %t
// RUN: %passes %t 23 | FileCheck %s
#include "support.h"

// CHECK: lory: kernel_static.omp_outlined {{.*}}: check passed, depth 3
KERNEL void kernel_static(int n, double *c, const double *a) {
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * a[k * n + j];
}

// CHECK: lory: kernel_dynamic.omp_outlined {{.*}}: check passed, depth {{[23]}}
KERNEL void kernel_dynamic(int n, double *c, const double *a) {
#pragma omp parallel for num_threads(2) schedule(dynamic, 4)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * a[k * n + j];
}

int main(int argc, char **argv) {
  int n = ARG(1);
  double *a = doubles(n * n), *c = doubles(n * n);
  kernel_static(n, c, a);
  kernel_dynamic(n, a, c);
  SHOW(a, n * n);
}
