// The new loops raise the floating-point exceptions that the source does, and no others: not in the lanes past a
// loop's end, in those that a guard turns off, or in the padding of a register tile. All arithmetic here is exact.
//
// RUN: %plain-clang -O0 %s -lm -o %t.plain
// RUN: %forced %clang -O2 -march=native %s -lm -o %t -Rpass=lory 2>&1 | FileCheck %s
// RUN: %passes %t 43 | count 14
// RUN: %passes %t 3 | count 14
// RUN: %forced %clang -O2 %s -lm -o %t
// RUN: %passes %t 43 | count 14
// RUN: %stressed %clang -O2 -march=native %s -lm -o %t
// RUN: %passes %t 43 | count 14
// RUN: %forced %clang -O2 -march=native -mllvm -lory-vectorizer=none %s -lm -o %t
// RUN: %passes %t 43 | count 14
#include "support.h"
#include <fenv.h>
#include <math.h>

#define BY_COLUMNS for (long j = 0; j < n; j++) for (long i = 0; i < n; i++)

KERNEL void kernel_tail(long n, double a[restrict n][n], double b[restrict n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}vectorized
  BY_COLUMNS a[i][j] /= b[i][j];
}

KERNEL void kernel_counter(long n, double a[restrict n][n], double b[restrict n][n]) {
  BY_COLUMNS a[i][j] = (double)(int)(n - j) / (int)(n - j) + b[i][j];
}

KERNEL void kernel_narrow(long n, double a[restrict n][n], float b[restrict n][n]) {
  BY_COLUMNS a[i][j] = b[i][j] / (b[i][j] + b[i][j]);
}

KERNEL void kernel_guard(long n, double a[restrict n][n], double b[restrict n][n]) {
  BY_COLUMNS if (b[i][j] != 0) a[i][j] = (a[i][j] + 1) / b[i][j];
}

// LLVM makes these selects, and the back end makes them branches again.
KERNEL void kernel_select(long n, double a[restrict n][n], double b[restrict n][n]) {
  BY_COLUMNS a[i][j] = b[i][j] != 0 ? 4 / b[i][j] : 0;
}

KERNEL void kernel_other_side(long n, double a[restrict n][n], double b[restrict n][n]) {
  BY_COLUMNS a[i][j] += b[i][j] == 0 ? 3 : 2 / b[i][j];
}

KERNEL void kernel_row_guard(long n, double a[restrict n][n], double b[restrict n]) {
  BY_COLUMNS if (b[i] != 0) a[i][j] *= 4 / b[i];
}

KERNEL void kernel_quotients(long n, double c[restrict n][n], double a[restrict n][n], double b[restrict n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}register-tiled
  BY_COLUMNS for (long k = 0; k < n; k++) c[i][j] += a[i][k] / b[k][j];
}

// Above the diagonal, the divisor would be zero next to it.
KERNEL void kernel_triangle(long n, double c[restrict n][n], double a[restrict n][n], double b[restrict n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}register-tiled
  for (long i = 0; i < n; i++)
    for (long j = 0; j <= i; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += (a[i][k] - b[k][j] + 1) / (a[i][k] - b[k][j] + 1);
}

// A strip's last columns do not exist, and are compared with nothing.
KERNEL void kernel_least(long n, double c[restrict n][n], double a[restrict n][n], double b[restrict n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}register-tiled
  for (long i = 0; i < n; i++)
    for (long j = i; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] = a[i][k] + b[k][j] < c[i][j] ? a[i][k] + b[k][j] : c[i][j];
}

// One column past the end, the divisor would be zero.
KERNEL void kernel_column(long n, double c[restrict n][n], double a[restrict n][n], double b[restrict n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}register-tiled
  BY_COLUMNS for (long k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j] * (int)(n - j) / (int)(n - j);
}

__attribute__((const, noinline)) static double twice(double x) { return x + x; }

KERNEL void kernel_call(long n, double a[restrict n][n], double b[restrict n][n]) {
  BY_COLUMNS a[i][j] = 1 / twice(b[i][j]) / b[i][j] / b[i][j];
}

KERNEL void kernel_no_lane(long n, double a[restrict n][n], double b[restrict n][n], double limit) {
  BY_COLUMNS a[i][j] = b[i][j] == 3 && a[i][j] < limit;
}

KERNEL void kernel_roots(long n, double a[restrict n][n], double b[restrict n][n]) {
  BY_COLUMNS a[i][j] = sqrt(b[i][j]);
}

#define GRID(type, name, value)                                                                              \
  type(*name)[n] = malloc(sizeof(type[n][n]));                                                               \
  BY_COLUMNS name[i][j] = value

#define TRY(call)                                                                                            \
  BY_COLUMNS a[i][j] = i + j;                                                                                \
  feclearexcept(FE_ALL_EXCEPT);                                                                              \
  call;                                                                                                      \
  printf("%s raises %d\n", #call, fetestexcept(FE_ALL_EXCEPT));                                              \
  SHOW(*a, n * n)

__attribute__((optnone)) int main(int argc, char **argv) {
  long n = ARG(1);
  GRID(double, a, 0);
  GRID(double, powers, 1 << (i + j) % 5);
  GRID(float, narrow, i + j + 1);
  GRID(double, sparse, (i + j) % 3);
  GRID(double, rows, i);
  GRID(double, columns, j);
  GRID(double, squares, i == j ? NAN : i * i);
  TRY(kernel_tail(n, a, powers));
  TRY(kernel_counter(n, a, powers));
  TRY(kernel_narrow(n, a, narrow));
  TRY(kernel_guard(n, a, sparse));
  TRY(kernel_select(n, a, sparse));
  TRY(kernel_other_side(n, a, sparse));
  TRY(kernel_row_guard(n, a, *sparse));
  TRY(kernel_quotients(n, a, rows, powers));
  TRY(kernel_triangle(n, a, rows, columns));
  TRY(kernel_least(n, a, rows, columns));
  TRY(kernel_column(n, a, rows, columns));
  TRY(kernel_call(n, a, powers));
  TRY(kernel_no_lane(n, a, powers, NAN));
  TRY(kernel_roots(n, a, squares));
}
