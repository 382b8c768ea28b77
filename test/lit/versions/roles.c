// Sizes, and values that cannot be 1 where the nest runs, get no version.
//
// RUN: %clang -O3 -g -c %s -o %t.o -mllvm -lory-process-unprofitable -Rpass=lory 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=where

void increment(long n, long incx, double *a, const double *x) {
  // CHECK: :[[@LINE+1]]:{{.*}} remark: where incx = 1:
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i * n + j] += x[j * incx];
}

void never_one(long n, long incx, double *a, const double *x) {
  if (incx == 1)
    return;
  // CHECK: :[[@LINE+1]]:{{.*}} remark:
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i * n + j] += x[j * incx];
}

void column(long n, long k, long ldb, double *a, const double *b) {
  // CHECK: :[[@LINE+1]]:{{.*}} remark:
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i * n + j] += b[j * ldb + k];
}

void window(long n, long taps, long width, long stride, double *out, const double *in, const double *w) {
  // CHECK: :[[@LINE+1]]:{{.*}} remark: where stride = 1: {{.*}}; where stride = 2:
  for (long y = 0; y < n; y++)
    for (long x = 0; x < n; x++)
      for (long p = 0; p < taps; p++)
        for (long q = 0; q < taps; q++)
          out[y * n + x] += in[(y * stride + p) * width + x * stride + q] * w[p * taps + q];
}
