// The new loops touch no page of a temporary vector. The original ones still find it cleared.
//
// RUN: %plain-clangxx -O3 %s -o %t.plain
// RUN: %traced %clangxx -O3 %s -o %t
// RUN: %passes %t 2400
// RUN: %t 2400 2>&1 | grep 'temporary untouched'
// RUN: %t.plain 2400 2>&1 | not grep 'temporary untouched'
//
// The check fails, and the block is one that was used before.
// RUN: %fails %t 20
#include "../Inputs/support.h"
#include <sys/resource.h>
#include <vector>

KERNEL void kernel(long n, const double *in, double *out) {
  std::vector<double> inner(n * n);
  for (long y = 1; y < n - 1; y++)
    for (long x = 0; x < n; x++)
      inner[y * n + x] = in[(y - 1) * n + x] - in[(y + 1) * n + x];
  for (long y = 1; y < n - 1; y++)
    for (long x = 0; x < n; x++)
      out[y * n + x] = inner[(y - 1) * n + x] * inner[(y + 1) * n + x];
}

// What is deleted first is the other array, so the temporary still needs its zeros.
KERNEL void kernel_choosing(long n, const double *in, double *out, bool is_idle) {
  double *inner = new double[n * n](), *other = new double[n];
  delete[] (is_idle ? inner : other);
  if (next_random() + 1 && is_idle)
    return delete[] other;
  for (long y = 1; y < n - 1; y++)
    for (long x = 0; x < n; x++)
      inner[y * n + x] = in[(y - 1) * n + x];
  for (long y = 1; y < n - 1; y++)
    for (long x = 0; x < n; x++)
      out[y * n + x] += inner[(y - 1) * n + x];
  delete[] inner;
}

SUPPORT long peak_bytes() {
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

SUPPORT int start(long n) {
  double *in = doubles(n * n), *out = doubles(n * n);
  if (n < 100)
    free(doubles(n * n));
  long before = peak_bytes();
  kernel(n, in, out);
  if (peak_bytes() - before < n * n)
    fputs("temporary untouched\n", stderr);
  if (n < 100)
    free(doubles(n * n)), kernel_choosing(n, in, out, false);
  SHOW(out, n * n);
  return 0;
}

int main(int, char **argv) { return start(ARG(1)); }
