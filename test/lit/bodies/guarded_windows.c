// A window that tests each tap for the image's borders gets a vector loop for the interior, without those tests.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %traced %clang -O3 -mllvm -lory-bodies-first %s -o %t
// RUN: %agrees %t 40 200 | FileCheck %s
// CHECK: kernel_padded {{.*}} passed, depth 2, body
// CHECK: kernel_skipping {{.*}} passed, depth 3, body
// RUN: %forced %clang -O3 -mllvm -lory-bodies-first %s -o %t %asan
// RUN: sh -ec 'for w in 37 38 39 40 41; do for h in 7 8; do %agrees %t $h $w | FileCheck %s; done; done'
//
// These keep their vectors everywhere. A grid of four rows has no interior.
// RUN: %agrees %t 4 200 | FileCheck %s --check-prefix=EVERYWHERE
// EVERYWHERE: kernel_two_columns {{.*}} passed
// EVERYWHERE-COUNT-2: kernel_few_tests {{.*}} passed
//
// RUN: %clang -O3 -mllvm -lory-bodies-first -DWINDOWS_ONLY -S -emit-llvm %s -o %t.ll
// RUN: grep 'fmuladd.v[0-9]*f64' %t.ll
// RUN: not grep 'select .*x double>' %t.ll
#include "../Inputs/support.h"

// LLVM unrolls the window, and then computes `x + 1` on two paths, which a phi merges.
KERNEL void kernel_padded(long h, long w, double *restrict out, const double *in, const double weights[5][5]) {
  for (long y = 0; y < h; y++)
    for (long x = 0; x < w; x++) {
      double sum = out[y * w + x];
      for (long v = 0; v < 5; v++)
        for (long u = 0; u < 5; u++)
          if (1 <= y + v && y + v < h + 1 && 1 <= x + u && x + u < w + 1)
            sum += in[(y + v) * (w + 4) + x + u] * weights[v][u];
      out[y * w + x] = sum;
    }
}

// This one is too large for LLVM to unroll whole.
KERNEL void kernel_skipping(int h, int w, double *restrict out, const double *in, const double weights[7][7]) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      double sum = 0;
      for (int v = -3; v <= 3; v++)
        for (int u = -3; u <= 3; u++) {
          if (y + v < 0 || y + v >= h || x + u < 0 || x + u >= w)
            continue;
          sum += in[(y + v) * w + x + u] * weights[v + 3][u + 3];
        }
      out[y * w + x] = sum;
    }
}

#ifndef WINDOWS_ONLY
// InstCombine makes this one unsigned test, whose operand is negative in most iterations.
KERNEL void kernel_two_columns(double *restrict out, const double *in) {
  double sum = 0;
  for (long x = 0; x < 100; x++)
    if (!(x == 97 || x == 98))
      sum += out[x] = in[x] / 3 / (in[x + 1] + 7) / 11;
  out[100] = sum;
}

KERNEL void kernel_few_tests(long h, long w, double *restrict out, const double *in) {
  for (long y = 0; y < h; y++)
    for (long x = 0; x < w; x++) {
      double sum = in[y * w + x];
      for (int k = 0; k < 61; k++)
        sum = sum * 0.5 + in[k];
      if (y > 0) sum += in[(y - 1) * w + x];
      if (y > 1) sum *= in[(y - 2) * w + x];
      if (y < h - 1) sum += in[(y + 1) * w + x];
      if (y < h - 2) sum *= in[(y + 2) * w + x];
      out[y * w + x] = sum;
    }
}

int main(int argc, char **argv) {
  int h = ARG(1), w = ARG(2);
  double *out = doubles(h * w), *padded = doubles((h + 4) * (w + 4)), *in = doubles(h * w), *weights = doubles(49);
  kernel_padded(h, w, out, padded, (void *)weights);
  SHOW(out, h * w);
  kernel_skipping(h, w, out, in, (void *)weights);
  SHOW(out, h * w);
  kernel_two_columns(out, in);
  SHOW(out, h * w);
  kernel_few_tests(h, w, out, in);
  SHOW(out, h * w);
  free(out), free(padded), free(in), free(weights);
}
#endif
