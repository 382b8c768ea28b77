// Tables of tables of rows. The check reads only the pointers that the source reads, and sees rows that overlap.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 %s -o %t -mllvm -lory-vectorize-bodies=false -Rpass=lory -Xclang -verify -Xclang -verify-ignore-unexpected=note
// RUN: %passes %t 13 0 | FileCheck %s
// RUN: %stressed %clang -O3 %s -o %t %asan
// RUN: env ASAN_OPTIONS=detect_leaks=0 %passes %t 13 0 | FileCheck %s
// RUN: env ASAN_OPTIONS=detect_leaks=0 %passes %t 3 0 | FileCheck %s
// CHECK: kernel_stencil {{.*}} check passed, depth 3
// CHECK: kernel_triangle {{.*}} check passed, depth 3
// CHECK: kernel_products {{.*}} check passed, depth 4
//
// Two planes share a row, two share a table, and a row of the result is one of the operand.
// RUN: %stressed %clang -O3 %s -o %t
// RUN: %agrees %t 13 1 | FileCheck %s --check-prefix=OVERLAP
// RUN: %agrees %t 13 2 | FileCheck %s --check-prefix=OVERLAP
// RUN: %agrees %t 13 3 | FileCheck %s --check-prefix=OVERLAP
// OVERLAP: kernel_stencil {{.*}} check failed
//
// Short rows do not repay the check.
// RUN: %traced %clang -O3 %s -o %t
// RUN: %agrees %t 30 0 | FileCheck %s --check-prefix=SHORT
// SHORT: kernel_triangle {{.*}} check failed
#include "support.h"

KERNEL void kernel_stencil(int n, double ***u, double ***v) {
  for (int k = 1; k < n - 1; k++) // expected-remark {{}}
    for (int j = 1; j < n - 1; j++)
      for (int i = 1; i < n - 1; i++)
        v[i][j][k] += u[i - 1][j][k] + u[i + 1][j][k] + u[i][j - 1][k] + u[i][j + 1][k] + v[i][j][k - 1];
}

KERNEL void kernel_triangle(int n, double ***t, const double *x) {
  for (int k = 0; k < n; k++) // expected-remark {{}}
    for (int i = 0; i < n; i++)
      for (int j = 0; j <= i; j++)
        t[i][j][k] += x[k];
}

KERNEL void kernel_products(int n, double ***c, double ***a, double **b) {
  for (int s = 0; s < n; s++) // expected-remark {{}}
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        for (int k = 0; k < n; k++)
          c[s][i][j] += a[s][i][k] * b[k][j];
}

// A plane may be missing.
KERNEL void sparse(int n, double ***t) {
  for (int k = 0; k < n; k++)
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++)
        if (t[i])
          t[i][j][k] += 1;
}

// The nest fills a table that it then uses.
KERNEL void filled(int n, double ***t, double *data) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      t[i][j] = data + (i * n + j) * n;
      t[i][0][j] += 1;
    }
}

// Plane `i` has `rows(n, i)` rows, and its table no more entries.
SUPPORT double ***cube(int n, int (*rows)(int, int)) {
  double ***planes = malloc(n * sizeof *planes);
  for (int i = 0; i < n; i++) {
    planes[i] = malloc(rows(n, i) * sizeof **planes);
    for (int j = 0; j < rows(n, i); j++)
      planes[i][j] = doubles(n);
  }
  return planes;
}

SUPPORT int all(int n, int i) { return n; }
SUPPORT int without_corners(int n, int i) { return i == 0 || i == n - 1 ? n - 1 : n; }

SUPPORT void show(int n, double ***planes, int (*rows)(int, int)) {
  for (int i = 0; i < n; i++)
    for (int j = 0; planes[i] && j < rows(n, i); j++)
      SHOW(planes[i][j], n);
}

int main(int argc, char **argv) {
  int n = ARG(1);
  double ***u = cube(n, without_corners), ***v = cube(n, all), ***t = cube(n, all), ***c = cube(n, all);
  // The rows that the triangle leaves out may overlap it.
  t[0][n - 1] = t[0][0];
  switch (ARG(2)) {
  case 1: v[n - 2][n - 2] = v[1][2]; break;
  case 2: v[2] = v[3]; break;
  case 3: v[2][2] = u[0][n - 2]; break;
  }
  kernel_stencil(n, u, v), show(n, v, all);
  kernel_triangle(n, t, u[0][0]), show(n, t, all);
  kernel_products(n, c, v, u[1]), show(n, c, all);
  filled(n, c, doubles(n * n * n));
  c[1] = NULL;
  sparse(n, c), show(n, c, all);
}
