// Planes of one array that take turns are tiled across time, in one to three dimensions and in any spelling.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %traced %clang -O3 %s -c -o %t.o -Rpass=lory -fno-caret-diagnostics 2>&1 | FileCheck %s
// RUN: %forced %clang -O3 %s -o %t
// RUN: %passes %t 21 7 | grep -c 'check passed' | grep 5
// RUN: %stressed %clang -O3 %s -o %t
// RUN: %passes %t 14 4
#include "../Inputs/support.h"

KERNEL void kernel_line(int n, int steps, double u[2][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} skewed, tiled
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++)
      u[(t + 1) & 1][i] = 0.3 * (u[t & 1][i - 1] + u[t & 1][i] + u[t & 1][i + 1]);
}

KERNEL void kernel_toggled(long n, int steps, double *u) {
  long side = 0;
  // CHECK: :[[@LINE+1]]:{{.*}} skewed, tiled
  for (int t = 0; t < steps; t++, side = 1 - side) {
    double *from = u + side * n * n, *to = u + (1 - side) * n * n;
    for (long i = 1; i < n - 1; i++)
      for (long j = 1; j < n - 1; j++)
        to[i * n + j] = 0.3 * (from[(i - 1) * n + j] + from[(i + 1) * n + j] + from[i * n + j + 1]);
  }
}

KERNEL void kernel_flipped(int n, int steps, double u[2][n][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} skewed, tiled
  for (int t = 0, side = 1; t < steps; t++, side ^= 1)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[side ^ 1][i][j] = 0.3 * (u[side][i - 1][j] + u[side][i + 1][j] + u[side][i][j - 1]);
}

KERNEL void kernel_wave(int n, int steps, double u[3][n][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} skewed, tiled
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[(t + 2) % 3][i][j] = u[(t + 1) % 3][i - 1][j] + u[(t + 1) % 3][i + 1][j] - u[t % 3][i][j];
}

KERNEL void kernel_box(int n, int steps, double u[2][n][n][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} skewed, tiled
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          u[(t + 1) % 2][i][j][k] = 0.3 * (u[t % 2][i - 1][j][k] + u[t % 2][i + 1][j + 1][k] + u[t % 2][i][j - 1][k + 1]);
}

SUPPORT int start(int n, int steps) {
  long count = 3 * n * n * n;
  void *u = doubles(count);
  kernel_line(n * n, steps, u), show_bytes(u, 8 * count);
  kernel_toggled(n, steps, u), show_bytes(u, 8 * count);
  kernel_flipped(n, steps, u), show_bytes(u, 8 * count);
  kernel_wave(n, steps, u), show_bytes(u, 8 * count);
  kernel_box(n, steps, u), show_bytes(u, 8 * count);
  return 0;
}

int main(int argc, char **argv) { return start(ARG(1), ARG(2)); }
