// Calls are inlined where that gives a plan, and a call that keeps a state of its own stays in its order.
//
// DEFINE: %{flags} = -O3 %s -mllvm -inline-threshold=0 -mllvm -locally-hot-callsite-threshold=0 -mllvm -inline-call-penalty=0
// RUN: %plain-clang %{flags} -o %t.plain
// RUN: %traced %clang %{flags} -o %t -Rpass=lory -Rpass-missed=lory -fno-caret-diagnostics 2>&1 | FileCheck %s
// RUN: %agrees %t 100 | grep -E 'kernel_(rows|counted) .*check passed' | count 2
// RUN: %agrees %t 3
//
// RUN: %clang %{flags} -c -o %t.o -Rpass=lory -mllvm -lory-pipelines=false 2>&1 | not grep inlined
#include "../Inputs/support.h"

void add_scaled(long n, double scale, const double *x, double *y) {
  for (long j = 0; j < n; j++)
    y[j] += scale * x[j];
}

void add_products(long n, const double *scales, const double *rows, double *y) {
  for (long k = 0; k < n; k++)
    add_scaled(n, scales[k], rows + k * n, y);
}

KERNEL void kernel_rows(long n, const double *a, const double *b, double *c) {
  // CHECK: :[[@LINE+1]]:{{.*}} calls inlined, {{.*}}register-tiled
  for (long i = 0; i < n; i++)
    add_products(n, a + i * n, b, c + i * n);
}

static unsigned history, seen, exposed;

KERNEL static double noted(double value) { return history = 3 * history + (value > 25), value; }
KERNEL static double watched(double value) { return seen += value > 25, value; }
KERNEL static double reachable(double value) { return exposed += value > 25, value; }

#define PRODUCT(finish)                                                                                                \
  for (long i = 0; i < n; i++)                                                                                         \
    for (long j = 0; j < n; j++) {                                                                                     \
      double sum = 0;                                                                                                  \
      for (long k = 0; k < n; k++)                                                                                     \
        sum += a[i * n + k] * b[k * n + j];                                                                            \
      c[i * n + j] = finish;                                                                                           \
    }

// CHECK: :[[@LINE+1]]:{{.*}} register-tiled
KERNEL void kernel_counted(long n, const double *a, const double *b, double *c) { PRODUCT(noted(sum)) }

// CHECK: :[[@LINE+1]]:{{.*}} the call to 'watched'
KERNEL void kernel_watching(long n, const double *a, const double *b, double *c) { PRODUCT(watched(sum) + seen) }

// CHECK: :[[@LINE+1]]:{{.*}} the call to 'reachable'
KERNEL void kernel_pointing(long n, const double *a, const double *b, double *c, unsigned *p) { PRODUCT(reachable(sum) + *p) }

SUPPORT int start(long n) {
  double *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  kernel_rows(n, a, b, c), SHOW(c, n * n);
  kernel_counted(n, a, b, c), printf("%u\n", history);
  kernel_watching(n, a, b, c), SHOW(c, n * n);
  kernel_pointing(n, a, b, c, &exposed), SHOW(c, n * n);
  return 0;
}

int main(int argc, char **argv) { return start(ARG(1)); }
