// A test of an invariant pointer against null, or against a sentinel, is a flag. The pointer is no size.
//
// RUN: %plain-clangxx -O2 %s -o %t.plain
// RUN: %stressed %clangxx -O2 %s -o %t
// RUN: %passes %t 21 0 | count 2
// RUN: %passes %t 21 1 | count 2
// RUN: %forced %clangxx -O3 %s -o %t
// RUN: %passes %t 37 0
// RUN: %passes %t 37 1
//
// An optional array that is there must still overlap nothing.
// RUN: %agrees %t 21 2 | FileCheck %s
// CHECK: kernel_totals {{.*}} check failed
#include <cstdio>
#include <cstdlib>
#include <vector>

extern "C" {
double no_weights[1];

[[gnu::noinline]] void kernel_totals(long n, const double *a, double *b, double *totals) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      b[i * n + j] += a[i * n + j];
      if (totals != nullptr)
        totals[j] += a[i * n + j];
    }
}

[[gnu::noinline]] void kernel_sentinel(long n, double *b, double *weights) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      b[i * n + j] *= 0.75;
      if (weights != no_weights)
        weights[i] += b[i * n + j];
    }
}
}

int main(int, char **argv) {
  long n = atol(argv[1]), mode = atol(argv[2]);
  std::vector<double> a(n * n), b(n * n, 0.5);
  double totals[64] = {};
  for (long at = 0; at < n * n; at++)
    a[at] = 1.0 / (at + 3);
  double *choices[] = {nullptr, totals, b.data() + 2};
  kernel_totals(n, a.data(), b.data(), choices[mode]);
  kernel_sentinel(n, b.data(), mode ? totals : no_weights);
  for (double value : b)
    printf("%a\n", value);
  for (double value : totals)
    printf("%a\n", value);
}
