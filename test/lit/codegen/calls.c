// Calls move as far as their memory effects allow, and errno ends as it would have.
//
// RUN: %plain-clang -O2 %s -lm -o %t.plain
// RUN: %stressed %clang -O2 %s -lm -o %t
// RUN: %passes %t 21 | FileCheck %s
#include "support.h"
#include <errno.h>
#include <math.h>

typedef double Grid[32][32];

double table[4] = {1, 2, 3, 4};

__attribute__((noinline)) double no_memory(double x) { return x * x + 1; }
__attribute__((noinline)) double reads_table(int i) { return table[i & 3]; }
__attribute__((noinline)) void halves(double *cell) { *cell /= 2; }

// CHECK: kernel_no_memory {{.*}} depth 2
KERNEL void kernel_no_memory(int n, Grid a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[j][i] = no_memory(a[j][i]);
}

// CHECK: kernel_reads_anything {{.*}} depth 2
KERNEL void kernel_reads_anything(int n, double a[restrict][32]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[j][i] += reads_table(i + j);
}

// CHECK: kernel_argument_memory {{.*}} depth 2
KERNEL void kernel_argument_memory(int n, Grid a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      halves(&a[j][i]);
      a[j + 1][i] += a[j][i];
    }
}

// CHECK: kernel_sqrt {{.*}} depth 2
KERNEL void kernel_sqrt(int n, Grid a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[j][i] = sqrt(a[j][i] - 0.02);
}

// The logarithm of zero sets one error, and that of a negative number another.
// CHECK: kernel_two_errors {{.*}} depth 2
KERNEL void kernel_two_errors(int n, Grid a) {
  a[9][1] = -1;
  a[1][9] = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[j][i] = log(a[j][i]);
}

int main(int argc, char **argv) {
  void (*kernels[])(int, Grid) = {kernel_no_memory, kernel_reads_anything, kernel_argument_memory, kernel_sqrt,
                                  kernel_two_errors};
  for (int i = 0; i < 5; i++) {
    double *a = doubles(1024);
    int n = ARG(1);
    errno = 0;
    kernels[i](n, (void *)a);
    printf("errno %d\n", errno);
    SHOW(a, 1024);
  }
}
