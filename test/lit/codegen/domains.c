// Shapes of loops, run in an arbitrary legal order.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 29 | FileCheck %s
// RUN: %passes %t 6 | FileCheck %s
#include "support.h"

typedef double Grid[32][32];

// CHECK: kernel_triangular {{.*}} depth 3
KERNEL void kernel_triangular(int n, Grid a) {
  for (int k = 0; k < n; k++)
    for (int i = k + 1; i < n; i++)
      for (int j = k + 1; j <= i; j++)
        a[i][j] -= a[i][k] * a[k][j] / 64;
}

// CHECK: kernel_descending {{.*}} depth 2
KERNEL void kernel_descending(int n, Grid a) {
  for (int i = n - 1; i >= 0; i--)
    for (int j = n; j > 0; j--)
      a[i][j - 1] = (a[i + 1][j] + a[i][j]) / 2;
}

// CHECK: kernel_strided {{.*}} depth 2
KERNEL void kernel_strided(int n, Grid a) {
  for (int i = 0; i < n; i += 3)
    for (int j = i % 2; j < n; j += 2)
      a[i + 3][j] += a[i][j + 1];
}

// CHECK: kernel_banded {{.*}} depth 2
KERNEL void kernel_banded(int n, Grid a) {
  for (int i = 0; i < n; i++)
    for (int j = i > 4 ? i - 4 : 0; j < (i + 3 < n ? i + 3 : n); j++)
      a[i][j] += a[j][i];
}

// Division in C rounds towards zero.
// CHECK: kernel_division {{.*}} depth 2
KERNEL void kernel_division(int n, Grid a) {
  for (int i = -n; i < n; i++)
    for (int j = 0; j < n; j++)
      if (i % 3 != -1)
        a[i / 2 + 15][j] += a[15][j / 4];
}

int main(int argc, char **argv) {
  void (*kernels[])(int, Grid) = {kernel_triangular, kernel_descending, kernel_strided, kernel_banded, kernel_division};
  for (int i = 0; i < 5; i++) {
    double *a = doubles(1024);
    kernels[i](ARG(1), (void *)a);
    SHOW(a, 1024);
  }
}
