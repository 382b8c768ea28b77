// Branches on data stay inside a statement, and what they guard runs only where they say.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 21 | FileCheck %s
#include "support.h"

typedef int Grid[32][32];

// CHECK: kernel_guarded_division {{.*}} depth 2
KERNEL void kernel_guarded_division(int n, Grid a, Grid b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      if (b[j][i] != 0)
        a[j][i] /= b[j][i];
}

// CHECK: kernel_switch {{.*}} depth 2
KERNEL void kernel_switch(int n, Grid a, Grid b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      switch (b[j][i]) {
      case 0:
        a[j][i] = i;
        break;
      case 1:
        a[j][i] += a[j + 1][i];
      case 3:
        b[j][i] = a[j][i + 1];
      }
}

// The region is the nest inside the loop that data can end.
// CHECK: kernel_early_exit {{.*}} depth 2
KERNEL void kernel_early_exit(int n, Grid a, Grid b) {
  for (int t = 0; t < n && a[0][0] < 1020; t++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        a[j][i] += b[i][j] + 3;
}

int main(int argc, char **argv) {
  void (*kernels[])(int, Grid, Grid) = {kernel_guarded_division, kernel_switch, kernel_early_exit};
  for (int i = 0; i < 3; i++) {
    int *a = ints(1024, 1000), *b = ints(1024, 5);
    a[0] = 1000;
    kernels[i](ARG(1), (void *)a, (void *)b);
    SHOW(a, 1024);
    SHOW(b, 1024);
  }
}
