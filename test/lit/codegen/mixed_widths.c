// A byte and a word at one address are two elements: each has its own panel, register and forwarded value.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// RUN: %passes %t 100 | count 3
// RUN: %passes %t 37 | count 3
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 37 | count 3
#include "support.h"

typedef union {
  unsigned char low;
  unsigned all;
} Pixel;

KERNEL void kernel_packed(long n, unsigned c[n][n], unsigned a[n][n], Pixel b[n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}register-tiled {{.*}}packed
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j].low + b[k][j].all;
}

KERNEL void kernel_held(long n, unsigned c[n][n], unsigned a[n][n], unsigned b[n][n], Pixel scale[n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}register-tiled {{.*}}packed
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += (a[i][k] ^ scale[j].low) * (b[k][j] ^ scale[j].all);
}

KERNEL void kernel_written(long n, Pixel c[n], unsigned a[n][n]) {
  for (long k = 0; k < n; k++)
    for (long j = 0; j < n; j++) {
      c[j].low += a[j][k];
      c[j].all = c[j].all * 3 + a[j][k];
    }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  int *c = ints(n * n, 99999), *a = ints(n * n, 99999), *b = ints(n * n, 99999);
  kernel_packed(n, (void *)c, (void *)a, (void *)b);
  SHOW(c, n * n);
  kernel_held(n, (void *)c, (void *)a, (void *)b, (void *)ints(n, 99999));
  SHOW(c, n * n);
  kernel_written(n, (void *)c, (void *)a);
  SHOW(c, n * n);
}
