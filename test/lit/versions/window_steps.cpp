// A stride and a dilation are likely to be 1, or the stride 2, which makes the test for the padding affine.
//
// RUN: %plain-clangxx -O3 %s -o %t.plain
// RUN: %traced %clangxx -O3 -g %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// CHECK: remark: where stride = dilation = 1: {{.*}}vectorized{{.*}}; where stride = 2 and dilation = 1:
// RUN: %passes %t 1 1 | grep 'version 1'
// RUN: %passes %t 2 1 | grep 'version 2'
// RUN: %agrees %t 3 1 | FileCheck %s --check-prefix=OTHER
// RUN: %agrees %t 1 3 | FileCheck %s --check-prefix=OTHER
// RUN: %agrees %t 0 -1 | FileCheck %s --check-prefix=OTHER
// OTHER: {{check failed|version 3 of 3}}
//
// RUN: %clangxx -O3 -g -c %s -o %t.o -mllvm -lory-versions=false -Rpass=lory 2>&1 | not grep where

#include "support.h"

KERNEL void kernel(int length, int taps, int ins, int outs, int stride, int dilation, const double *signal,
                   const double *filter, double *result) {
  for (int t = 0; t < length; ++t)
    for (int o = 0; o < outs; ++o)
      for (int k = 0; k < taps; ++k) {
        int at = t * stride + k * dilation - 2;
        if (at >= 0 && at < length)
          for (int c = 0; c < ins; ++c)
            result[t * outs + o] += signal[at * ins + c] * filter[(k * ins + c) * outs + o];
      }
}

int main(int argc, char **argv) {
  int n = 130 + argc;
  double *signal = doubles(n * n), *filter = doubles(n * n * n), *result = doubles(n * n);
  kernel(n, argc + 2, n - 3, n - 5, ARG(1), ARG(2), signal, filter, result);
  SHOW(result, n * n);
}
