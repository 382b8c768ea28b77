// With one group, the group of each output is 0. With a multiplier of 1, each channel has one output.
//
// RUN: %plain-clangxx -O3 %s -o %t.plain
// RUN: %stressed %clangxx -O3 -g %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// CHECK: remark: where groups = 1:
// CHECK: remark: where copies = 1: {{.*}}; otherwise:
// RUN: %passes %t 1 | FileCheck %s --check-prefix=ONE
// ONE: kernel_grouped{{.*}} check passed, depth 3
// ONE: kernel_depthwise{{.*}} check passed, depth 4, version 1 of 2
// RUN: %agrees %t 2 | FileCheck %s --check-prefix=TWO
// TWO: kernel_grouped{{.*}} check failed
// TWO: kernel_depthwise{{.*}} check passed, depth 4, version 2 of 2

#include "support.h"

KERNEL void kernel_grouped(long rows, long width, long groups, const double *in, const double *w, double *out) {
  long each = width / groups;
  for (long r = 0; r < rows; ++r)
    for (long o = 0; o < width; ++o)
      for (long c = 0; c < each; ++c)
        out[r * width + o] += in[r * width + o / each * each + c] * w[o * each + c];
}

KERNEL void kernel_depthwise(long length, long channels, long copies, long taps, long pitch, const double *in,
                             const double *w, double *out) {
  for (long t = 0; t < length; ++t)
    for (long c = 0; c < channels; ++c)
      for (long m = 0; m < copies; ++m)
        for (long k = 0; k < taps; ++k)
          out[t * pitch + c * copies + m] += in[(t + k) * channels + c] * w[k * pitch + c * copies + m];
}

int main(int argc, char **argv) {
  long n = 20 + argc;
  double *in = doubles(4 * n * n), *w = doubles(4 * n * n), *out = doubles(4 * n * n);
  kernel_grouped(n + 1, n, ARG(1), in, w, out);
  kernel_depthwise(n + 1, n, ARG(1), argc + 1, 2 * n, in, w, out);
  SHOW(out, 4 * n * n);
}
