// A row's address that is masked, divided or narrowed is data, though the row is an array of the model.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 %s -o %t
// RUN: %agrees %t 21 | FileCheck %s
// CHECK: kernel_aligned {{.*}} check passed
#include "support.h"

#define EACH(i, first, end) for (long i = first; i < end; i++)

KERNEL void kernel_aligned(long n, double ***a, double *restrict sums) {
  long first = ((unsigned long)a[0] & 31) / 8;
  EACH(i, 0, n) EACH(k, 0, n) EACH(j, first, n) sums[k * n + j] += a[i][k][j];
}

KERNEL void narrow_bound(long n, double ***a, double *restrict sums) {
  EACH(i, 0, n) {
    unsigned char length = a[i][1] - a[i][0];
    EACH(k, 0, n) EACH(j, 0, length) sums[k * n + j] += a[i][k][j];
  }
}

KERNEL void halved(long n, double ***a, const double *restrict w, double *restrict sums) {
  EACH(i, 0, n) {
    long half = (a[i][1] - a[i][0]) / 2;
    EACH(k, 0, n) EACH(j, 0, n) sums[k * n + j] += a[i][k][j] * w[half + j];
  }
}

KERNEL void apart(long n, long step, double **a, const double *restrict w, double *restrict sums) {
  EACH(i, 0, n) {
    unsigned char distance = a[i + step] - a[i];
    EACH(k, 0, n) EACH(j, 0, n) sums[k * n + j] += a[i][j] * w[distance];
  }
}

SUPPORT double ***cube(long n) {
  double *data = doubles(n * n * n), ***planes = malloc(n * sizeof *planes);
  double **rows = (double **)aligned_alloc(64, 64 * n * n) + 2;
  EACH(i, 0, n * n) rows[i] = data + i * n;
  EACH(i, 0, n) planes[i] = rows + i * n;
  return planes;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double ***a = cube(n), *w = doubles(256), *sums = doubles(n * n);
  kernel_aligned(n, a, sums), SHOW(sums, n * n);
  narrow_bound(n, a, sums), SHOW(sums, n * n);
  halved(n, a, w, sums), SHOW(sums, n * n);
  apart(n, n / 10, a[0], w, sums), SHOW(sums, n * n);
}
