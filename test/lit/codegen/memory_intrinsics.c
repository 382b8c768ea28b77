// memset, memcpy and memmove run as loops of the nest.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 21 | FileCheck %s
#include "support.h"
#include <string.h>

typedef int Grid[32][32];

// CHECK: kernel_memset {{.*}} depth 2
KERNEL void kernel_memset(size_t n, Grid a, Grid b) {
  for (size_t i = 0; i < n; i++) {
    memset(a[i], 0x81, n * sizeof(int));
    for (size_t j = 0; j < i; j++)
      a[i][j] += b[j][i];
  }
}

// CHECK: kernel_memcpy {{.*}} depth 2
KERNEL void kernel_memcpy(size_t n, Grid a, Grid b) {
  for (size_t i = 0; i < n; i++) {
    for (size_t j = 0; j < n; j++)
      a[i][j] += b[j][i];
    memcpy(b[i], a[i], n * sizeof(int));
  }
}

// CHECK: kernel_memmove {{.*}} depth 2
KERNEL void kernel_memmove(size_t n, Grid a, Grid b) {
  for (size_t i = 0; i < n; i++) {
    memmove(a[i], b[i] + 1, n * sizeof(int));
    for (size_t j = 0; j < n; j++)
      b[j][i] += a[i][j];
  }
}

int main(int argc, char **argv) {
  void (*kernels[])(size_t, Grid, Grid) = {kernel_memset, kernel_memcpy, kernel_memmove};
  for (int i = 0; i < 3; i++) {
    int *a = ints(1024, 100), *b = ints(1024, 100);
    kernels[i](ARG(1), (void *)a, (void *)b);
    SHOW(a, 1024);
    SHOW(b, 1024);
  }
}
