// The borders of a window whose size is only known at run time are thin, so the interior decides the plan.
//
// DEFINE: %{flags} = -O3 -march=x86-64-v3 %s
// DEFINE: %{run} = env 'EMULATOR=qemu-x86_64 -cpu max'
// RUN: %plain-clang %{flags} -o %t.plain
// RUN: %traced %clang %{flags} -o %t
// RUN: %{run} %passes %t 400 | FileCheck %s
// CHECK-DAG: kernel_radius {{.*}} check passed, depth 4{{$}}
// CHECK-DAG: kernel_sides {{.*}} check passed, depth 4{{$}}
// CHECK-DAG: kernel_widened {{.*}} check passed, depth 4{{$}}
#include "../Inputs/support.h"

static int clamp(int value, int last) { return value < 0 ? 0 : value > last ? last : value; }

KERNEL void kernel_radius(int n, double *out, const double *in, const double *weights, int r) {
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++) {
      double sum = 0;
      for (int v = -r; v <= r; v++)
        for (int u = -r; u <= r; u++)
          sum += in[clamp(y + v, n - 1) * n + clamp(x + u, n - 1)] * weights[(v + r) * (2 * r + 1) + u + r];
      out[y * n + x] = sum;
    }
}

static int least(int a, int b) { return b < a ? b : a; }
static int greatest(int a, int b) { return a < b ? b : a; }

// LLVM widens `u`, and extends its negative start with zeros.
KERNEL void kernel_widened(int n, double *out, const double *in, const double *weights, int r) {
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++) {
      double sum = 0;
      for (int v = -r; v <= r; v++)
        for (int u = -r; u <= r; u++) {
          int row = least(greatest(y + v, 0), n - 1), column = least(greatest(x + u, 0), n - 1);
          sum += in[row * n + column] * weights[(v + r) * (2 * r + 1) + u + r];
        }
      out[y * n + x] = sum;
    }
}

KERNEL void kernel_sides(int width, int height, int *out, const unsigned char *in, const short *weights, int kw, int kh) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      int sum = 0;
      for (int v = 0; v < kh; v++)
        for (int u = 0; u < kw; u++)
          sum += in[clamp(y + v - kh / 2, height - 1) * width + clamp(x + u - kw / 2, width - 1)] * weights[v * kw + u];
      out[y * width + x] = sum >> 4;
    }
}

int main(int argc, char **argv) {
  int n = ARG(1), radius = argc - 1;
  double *out = doubles(n * n);
  kernel_radius(n, out, doubles(n * n), doubles(9), radius);
  SHOW(out, n * n);
  kernel_widened(n, out, doubles(n * n), doubles(9), radius);
  SHOW(out, n * n);
  kernel_sides(2 * n, n / 2, (int *)out, (void *)doubles(n * n), (void *)doubles(9), 2 * radius + 1, 4 * radius + 1);
  SHOW(out, n * n);
}
