// Values that cross statements, iterations and the end of the region.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 21 | FileCheck %s
// RUN: %forced %clang -O2 %s -o %t
// RUN: %passes %t 21 | FileCheck %s
#include "support.h"

typedef double Grid[32][32];

// CHECK: kernel_escaping_sum {{.*}} depth 2
KERNEL double kernel_escaping_sum(int n, Grid a) {
  double sum = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      sum += a[j][i];
  return sum;
}

// CHECK: kernel_last_value {{.*}} depth 2
KERNEL double kernel_last_value(int n, Grid a) {
  double last = -1;
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      last = a[j][i];
      a[j][i] = i;
    }
  return last;
}

// CHECK: kernel_delay_line {{.*}} depth 2
KERNEL double kernel_delay_line(int n, Grid a) {
  for (int i = 0; i < n; i++) {
    double previous = 0, before = 1;
    for (int j = 0; j < n; j++) {
      double current = a[j][i];
      a[j][i] = current - previous + before;
      before = previous;
      previous = current;
    }
  }
  return 0;
}

// CHECK: kernel_between_loops {{.*}} depth 2
KERNEL double kernel_between_loops(int n, Grid a) {
  for (int i = 0; i < n; i++) {
    double norm = 0;
    for (int j = 0; j < n; j++)
      norm += a[j][i];
    for (int j = 0; j < n; j++)
      a[j][i] /= norm;
  }
  return 0;
}

// CHECK: kernel_two_results {{.*}} depth 2
KERNEL double kernel_two_results(int n, Grid a) {
  double best = 0;
  int where = -1;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      if (a[j][i] > best) {
        best = a[j][i];
        where = i * n + j;
      }
  return where + best;
}

int main(int argc, char **argv) {
  double (*kernels[])(int, Grid) = {kernel_escaping_sum, kernel_last_value, kernel_delay_line, kernel_between_loops,
                                    kernel_two_results};
  for (int i = 0; i < 5; i++) {
    double *a = doubles(1024);
    printf("%a\n", kernels[i](ARG(1), (void *)a));
    SHOW(a, 1024);
  }
}
