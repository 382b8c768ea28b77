// A window that LLVM has unrolled, with a test of the border at each tap, is split into its interior and borders.
// Peeling is off, since it would take some of those tests away.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: rm -f %t.json
// RUN: %forced %clang -O3 -mllvm -unroll-peel-max-count=0 %s -o %t -mllvm -lory-report=%t.json
// RUN: grep "split at taps" %t.json | FileCheck %s --implicit-check-not=kernel_diagonal
// CHECK-DAG: kernel_channels
// CHECK-DAG: kernel_neighbours
// CHECK-DAG: kernel_in_place
// RUN: %passes %t 37 21 | count 4
// RUN: %passes %t 3 3 | count 4
// RUN: %stressed %clang -O3 -mllvm -unroll-peel-max-count=0 %s -o %t %asan
// RUN: %passes %t 12 19 | count 4
//
// Without an interior, the original loops run.
// RUN: %agrees %t 2 9 | grep 'kernel_neighbours .* check failed'
// RUN: %agrees %t 9 1 | grep 'kernel_neighbours .* check failed'
#include "support.h"

enum { SIDE = 20 };

KERNEL void kernel_channels(long n, const double (*image)[SIDE][SIDE], const double (*w)[3][3], double (*out)[SIDE]) {
  for (int y = 0; y < SIDE; y++)
    for (int x = 0; x < SIDE; x++) {
      double sum = 0;
      for (long c = 0; c < n; c++)
        for (int p = 0; p < 3; p++)
          for (int q = 0; q < 3; q++)
            if (y + p >= 1 && y + p <= SIDE && x + q >= 1 && x + q <= SIDE)
              sum += image[c][y + p - 1][x + q - 1] * w[c][p][q];
      out[y][x] = sum;
    }
}

// The sum is a scalar, which no statement of the new loops hands on.
KERNEL void kernel_neighbours(long n, long m, const double a[n][m], double out[n][m]) {
  for (long x = 0; x < m; x++)
    for (long y = 0; y < n; y++) {
      double sum = a[y][x];
      if (y > 0) sum += a[y - 1][x];
      if (x > 0) sum -= a[y][x - 1];
      if (x < m - 1) sum *= a[y][x + 1];
      if (y < n - 1) sum += a[y + 1][x];
      out[y][x] = sum;
    }
}

// The parts depend on each other. In row 1 a tap reads the element itself, so the store before it must stay.
KERNEL void kernel_in_place(long n, long m, double a[n][m]) {
  for (long y = 0; y < n; y++)
    for (long x = 0; x < m; x++) {
      if (x > 0) a[y][x] += a[y][x - 1] / 4;
      a[y][x] -= a[1][x] / 8;
      if (x < m - 1) a[y][x] += a[y][x + 1] / 4;
    }
}

// These tests cut off no border.
KERNEL void kernel_diagonal(long n, long m, const double a[n][m], double out[n][m]) {
  for (long y = 1; y < n; y++)
    for (long x = 1; x < m; x++) {
      if (x < y) out[y][x] += a[y - 1][x];
      out[y][x] *= a[y][x];
      if (x < y + 30) out[y][x] += a[y][x - 1];
    }
}

int main(int argc, char **argv) {
  long n = ARG(1), m = ARG(2);
  double *image = doubles(n * SIDE * SIDE), *w = doubles(n * 9), *plane = doubles(SIDE * SIDE);
  double *a = doubles(n * m), *out = doubles(n * m);
  kernel_channels(n, (void *)image, (void *)w, (void *)plane);
  kernel_neighbours(n, m, (void *)a, (void *)out);
  kernel_in_place(n, m, (void *)a);
  kernel_diagonal(n, m, (void *)a, (void *)out);
  SHOW(plane, SIDE * SIDE), SHOW(a, n * m), SHOW(out, n * m);
  free(image), free(w), free(plane), free(a), free(out);
}
