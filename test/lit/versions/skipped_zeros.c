// A test that skips zeros is dropped in a version whose check finds that it never would. With one zero, the results
// keep the bits of the source, which skips an infinity and leaves a negative zero alone.
//
// RUN: %plain-clang -O3 %s -o %t.plain -lm
// RUN: %traced %clang -O3 %s -o %t -lm -Rpass=lory 2>&1 | FileCheck %s --implicit-check-not='skips work'
// RUN: %passes %t 197 none | count 4
// RUN: %fails %t 197 first
// RUN: %fails %t 197 last
// RUN: %fails %t 197 overlap
//
// The scan of a triangle reads nothing outside it, and that of a long row has more than one strip.
// RUN: %passes %t 197 outside | grep kernel_triangle
// RUN: %passes %t 301 none
// RUN: %fails %t 301 last
//
// Forced, the guarded loops are the second version.
// RUN: %stressed %clang -O3 %s -o %t -lm %asan
// RUN: %passes %t 37 none | grep -c 'version 1 of 2' | grep 4
// RUN: %passes %t 37 last | grep -c 'version 2 of 2' | grep 4
// RUN: %agrees %t 1 none
//
// RUN: %clang -O3 -c %s -o %t.o -mllvm -lory-versions=false -Rpass=lory 2>&1 | not grep 'skips work'

#include "support.h"
#include <fenv.h>
#include <math.h>
#include <string.h>

KERNEL void kernel_flat(long n, const double *a, const double *b, double *c) {
  // CHECK: [[@LINE+1]]:3: remark: where no test of data skips work: {{.*}}register
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++)
      if (a[i * n + k] != 0)
        for (long j = 0; j < n; j++)
          c[i * n + j] += a[i * n + k] * b[k * n + j];
}

KERNEL void kernel_triangle(long n, const double *a, const double *b, double *c) {
  // CHECK: [[@LINE+1]]:3: remark: where no test of data skips work: {{.*}}register
  for (long i = 0; i < n; i++)
    for (long k = 0; k <= i; k++) {
      if (a[i * n + k] == 0)
        continue;
      for (long j = 0; j < n; j++)
        c[i * n + j] -= a[i * n + k] * b[k * n + j];
    }
}

KERNEL void kernel_rows(long n, double **a, const double *b, double *c) {
  // CHECK: [[@LINE+1]]:3: remark: where no test of data skips work: {{.*}}register
  for (long k = 0; k < n; k++)
    for (long i = 0; i < n; i++)
      if (fabs(a[i][k]) > 1e-9)
        for (long j = 0; j < n; j++)
          c[i * n + j] += a[i][k] * b[k * n + j];
}

// Each of the two tests gets a scan.
KERNEL void kernel_both(long n, const double *a, const double *b, double *c) {
  // CHECK: [[@LINE+1]]:3: remark: where no test of data skips work: {{.*}}register
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++)
      if (a[i * n + k] != 0)
        for (long j = 0; j < n; j++)
          if (b[k * n + j] > -1)
            c[i * n + j] += a[i * n + k] * b[k * n + j];
}

// The nest makes zeros that a scan before it would not see.
KERNEL void written(long n, double *restrict a, const double *restrict b) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++) {
      double factor = a[i * n + k];
      if (factor != 0)
        for (long j = k + 1; j < n; j++)
          a[i * n + j] = floor(a[i * n + j] * factor) * b[k * n + j];
    }
}

// A mask is there to fail.
KERNEL void masked(long n, const int *mask, const double *a, const double *b, double *restrict c) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++)
      if (mask[i * n + k])
        for (long j = 0; j < n; j++)
          c[i * n + j] += a[i * n + k] * b[k * n + j];
}

// A scan would divide by the zero.
KERNEL void reciprocal(long n, const double *a, const double *b, double *c) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++)
      if (a[i * n + k] != 0 && 1 / a[i * n + k] < 1e9)
        for (long j = 0; j < n; j++)
          c[i * n + j] += a[i * n + k] * b[k * n + j];
}

SUPPORT void run(long n, const char *zero, int which) {
  double *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n), *rows[n];
  int *mask = ints(n * n, 2);
  for (long i = 0; i < n; i++)
    rows[i] = a + i * n;
  if (!strcmp(zero, "first") || !strcmp(zero, "last")) {
    long at = zero[0] == 'f' ? 0 : n * n - 1;
    a[at] = 0, b[at] = INFINITY, c[at] = -0.0;
  } else if (!strcmp(zero, "outside") && which == 1) {
    a[1] = a[n * n - n - 1] = 0;
  }
  double *result = strcmp(zero, "overlap") ? c : a;
  feclearexcept(FE_ALL_EXCEPT);
  switch (which) {
  case 0: kernel_flat(n, a, b, result); break;
  case 1: kernel_triangle(n, a, b, result); break;
  case 2: kernel_rows(n, rows, b, result); break;
  case 3: kernel_both(n, a, b, result); break;
  case 4: written(n, a, b); break;
  case 5: masked(n, mask, a, b, c); break;
  case 6: reciprocal(n, a, b, c); break;
  }
  printf("%d ", !!fetestexcept(FE_INVALID));
  SHOW(a, n * n), SHOW(c, n * n);
  free(a), free(b), free(c), free(mask);
}

int main(int argc, char **argv) {
  for (int which = 0; which < 7; which++)
    run(ARG(1), argv[2], which);
}
