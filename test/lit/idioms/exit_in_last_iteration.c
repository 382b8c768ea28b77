// Only the last iteration of the middle loop can stop the nest, so the others are reordered. Where it
// does stop, memory is as the source left it.
//
// RUN: %plain-clang -O2 %s -lm -o %t.plain
// RUN: %forced %clang -O2 %s -lm -o %t -Rpass=lory -Rpass-missed=lory 2>&1 | FileCheck %s
// RUN: %passes %t 70 70 | FileCheck %s --check-prefix=BOTH
// RUN: %passes %t 70 41 | FileCheck %s --check-prefix=BOTH
// RUN: %stressed %clang -O3 -g %s -lm -o %t
// RUN: %passes %t 30 30 | FileCheck %s --check-prefix=BOTH
// RUN: %passes %t 30 29 | FileCheck %s --check-prefix=BOTH
// BOTH: kernel_long {{.*}} depth 2
// BOTH: kernel_int {{.*}} depth 2
#include "support.h"
#include <math.h>

KERNEL long kernel_long(long n, const double *a, double *l) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the check at line [[@LINE+9]] can stop the nest
  for (long i = 0; i < n; i++)
    // CHECK: :[[@LINE+1]]:5: remark: {{.*}} [-Rpass=lory]
    for (long j = 0; j <= i; j++) {
      double rest = a[i * n + j];
      for (long k = 0; k < j; k++)
        rest -= l[i * n + k] * l[j * n + k];
      if (j < i)
        l[i * n + j] = rest / l[j * n + j];
      else if (rest <= 0)
        return i + j;
      else
        l[i * n + i] = sqrt(rest);
    }
  return -1;
}

KERNEL int kernel_int(int n, double a[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      double sum = 0;
      for (int k = 0; k < j; k++)
        sum += a[i][k] * a[j][k];
      if (i == j) {
        if (a[i][i] <= sum)
          return i;
        a[i][i] = sqrt(a[i][i] - sum);
      } else {
        a[i][j] = (a[i][j] - sum) / a[j][j];
      }
    }
  return -1;
}

// Here the test is made before the last iteration.
__attribute__((noinline)) long one_early(long n, double a[n][n]) {
  for (long i = 1; i < n; i++)
    for (long j = 0; j <= i; j++) {
      for (long k = 0; k < j; k++)
        a[i][j] += a[j][k] / 64;
      if (j == i - 1 && a[j][j] < 0)
        return j;
    }
  return -1;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *l = doubles(n * n);
  for (long i = 0; i < n; i++)
    a[i * n + i] = i == ARG(2) ? -9999 : n;
  printf("%ld\n", kernel_long(n, a, l));
  SHOW(l, n * n);
  printf("%d\n", kernel_int(n, (void *)a));
  printf("%ld\n", one_early(n, (void *)a));
  SHOW(a, n * n);
}
