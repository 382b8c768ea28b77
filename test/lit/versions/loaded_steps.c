// A step that the nest reads through a pointer is tested only where the source would read it, and before any load
// that it leads to.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 -g %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// CHECK: remark: where {{.*}}dilation = 1:
// RUN: %agrees %t 1 | FileCheck %s --check-prefix=ONE
// ONE: kernel{{.*}} check passed, depth 3, version 1 of 2
// RUN: %agrees %t 2 | not grep 'version 1'

#include "support.h"

struct window {
  int dilation;
  const int *shift;
};

KERNEL void kernel(int n, int taps, const struct window *window, const double *in, double *out) {
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++)
      for (int k = 0; k < taps; k++) {
        int at = x + k * window->dilation;
        if (at < n)
          out[y * n + x] += in[y * n + at];
      }
}

KERNEL void kernel_shifted(int n, const struct window *window, const double *in, double *out) {
  for (int y = 0; y < n; y++)
    for (int x = 1; x < n; x++)
      if (x * window->dilation < n)
        out[y * n + x] += in[y * n + x + *window->shift];
}

int main(int argc, char **argv) {
  int n = 30 + argc, shift = 1;
  double *in = doubles(2 * n * n), *out = doubles(n * n);
  struct window window = {ARG(1), &shift}, wide = {n, NULL};
  kernel(n, argc + 1, &window, in, out);
  kernel(n, argc - 2, NULL, in, out);
  kernel_shifted(n, &window, in, out);
  kernel_shifted(n, &wide, in, out);
  SHOW(out, n * n);
}
