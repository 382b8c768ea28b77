// Loops that their author has blocked are unblocked, if that is proved to give the same results for any size of block.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 %s -o %t -Rpass=lory -Xclang -verify -Xclang -verify-ignore-unexpected=note
// RUN: %passes %t 37 8 5 0 | FileCheck %s
// RUN: %passes %t 24 1 100 0 | FileCheck %s
// RUN: %stressed %clang -O3 %s -o %t
// RUN: %passes %t 37 7 16 0 | FileCheck %s
// RUN: %passes %t 1 3 2 0
// CHECK: kernel_product {{.*}} check passed, depth 3
// CHECK: kernel_accumulator {{.*}} check passed, depth 3
// CHECK: kernel_constant {{.*}} check passed, depth 3
// CHECK: kernel_numbered {{.*}} check passed, depth 2
// CHECK: kernel_two_levels {{.*}} check passed, depth 2
// CHECK: kernel_first_block {{.*}} check passed, depth 3
// CHECK: kernel_rows {{.*}} check passed, depth 3
// CHECK: kernel_whole_blocks {{.*}} check passed, depth 2
//
// RUN: %agrees %t 37 8 5 1 | FileCheck %s --check-prefix=OVERLAP
// OVERLAP: kernel_product {{.*}} check failed
#include "support.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define BLOCKS(ii, size) for (int ii = 0; ii < n; ii += size)
#define POINTS(i, ii, size) for (int i = ii; i < MIN(ii + size, n); i++)

KERNEL void kernel_product(int n, int p, int q, const double *a, const double *b, double *c) {
  BLOCKS(ii, p) BLOCKS(jj, q) BLOCKS(kk, p) // expected-remark {{unblocked}}
    POINTS(i, ii, p) POINTS(k, kk, p) POINTS(j, jj, q)
      c[i * n + j] += a[i * n + k] * b[k * n + j];
}

// Only the sum is blocked, and each block continues it in a scalar.
KERNEL void kernel_accumulator(int n, int p, const double *a, const double *b, double *c) {
  BLOCKS(kk, p) // expected-remark {{unblocked}}
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        double sum = c[i * n + j];
        for (int k = kk; k < kk + p && k < n; k++)
          sum += a[i * n + k] * b[k * n + j];
        c[i * n + j] = sum;
      }
}

// The point loops count from the start of their block.
KERNEL void kernel_constant(long n, const double *a, const double *b, double *c) {
  for (long jj = 0; jj < n; jj += 32) // expected-remark {{unblocked}}
    for (long kk = 0; kk < n; kk += 24)
      for (long i = 0; i < n; i++)
        for (long k = 0; k < MIN(24, n - kk); k++)
          for (long j = 0; j < MIN(32, n - jj); j++)
            c[i * n + jj + j] += a[i * n + kk + k] * b[(kk + k) * n + jj + j];
}

KERNEL void kernel_numbered(long n, long p, const double *a, double *c) {
  for (long block = 0; block < (n + p - 1) / p; block++) // expected-remark {{unblocked}}
    for (long j = 0; j < n; j++)
      for (long i = block * p; i < MIN((block + 1) * p, n); i++)
        c[i * n + j] += a[j * n + i];
}

KERNEL void kernel_two_levels(long n, long p, long q, const double *a, double *c) {
  for (long outer = 0; outer < n; outer += p) { // expected-remark {{unblocked}}
    long end = MIN(outer + p, n);
    for (long inner = outer; inner < end; inner += q)
      for (long j = 0; j < n; j++)
        for (long i = inner; i < MIN(inner + q, end); i++)
          c[j] += a[i * n + j];
  }
}

// One statement runs in the first block alone, and another computes the same in each.
KERNEL void kernel_first_block(int n, int p, const double *restrict a, const double *restrict b, double *restrict c) {
  BLOCKS(kk, p) { // expected-remark {{unblocked}}
    if (kk == 0)
      for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
          c[i * n + j] /= 3;
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        double scale = 1 / a[i * n + j];
        POINTS(k, kk, p)
          c[i * n + j] += scale * b[k * n + j];
      }
  }
}

KERNEL void kernel_rows(int n, int p, double **a, double **b, double **c) {
  BLOCKS(ii, p) BLOCKS(kk, p) // expected-remark {{unblocked}}
    POINTS(i, ii, p) POINTS(k, kk, p)
      for (int j = 0; j < n; j++)
        c[i][j] += a[i][k] * b[k][j];
}

// No block is cut short, so the last goes past `n` unless `p` divides that.
KERNEL void kernel_whole_blocks(long n, long p, long width, const double *a, double *c) {
  for (long ii = 0; ii < n; ii += p) // expected-remark {{unblocked}}
    for (long jj = 0; jj < n; jj += p)
      for (long i = 0; i < p; i++)
        for (long j = 0; j < p; j++)
          c[(ii + i) * width + jj + j] += a[(jj + j) * width + ii + i];
}

SUPPORT double **rows(int n, double *data) {
  double **table = malloc(n * sizeof *table);
  for (int i = 0; i < n; i++)
    table[i] = data + (n - 1 - i) * n;
  return table;
}

int main(int argc, char **argv) {
  int n = ARG(1), p = ARG(2), q = ARG(3), width = n + p, size = width * width;
  double *c = doubles(size), *a = doubles(size), *b = doubles(size);
  kernel_product(n, p, q, a, b, ARG(4) ? a : c), SHOW(c, size);
  kernel_accumulator(n, p, a, b, c), SHOW(c, size);
  kernel_constant(n, a, b, c), SHOW(c, size);
  kernel_numbered(n, p, a, c), SHOW(c, size);
  kernel_two_levels(n, p, q, a, c), SHOW(c, size);
  kernel_first_block(n, p, a, b, c), SHOW(c, size);
  kernel_rows(n, p, rows(n, a), rows(n, b), rows(n, c)), SHOW(c, size);
  kernel_whole_blocks(n, p, width, a, c), SHOW(c, size), SHOW(a, size);
}
