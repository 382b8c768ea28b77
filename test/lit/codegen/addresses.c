// Ways of addressing an array, run in an arbitrary legal order.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 17 | FileCheck %s
#include "support.h"

// CHECK: kernel_unsigned {{.*}} depth 2
KERNEL void kernel_unsigned(unsigned n, double *a, const double *b) {
  for (unsigned i = 0; i < n; i++)
    for (unsigned j = 0; j < n; j++)
      a[j * n + i] += b[i * n + j];
}

// CHECK: kernel_size_t {{.*}} depth 3
KERNEL void kernel_size_t(size_t n, size_t depth, double *a, const double *b) {
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < n; j++)
      for (size_t k = 0; k < depth; k++)
        a[(k * n + j) * n + i] += b[i + j + k];
}

// CHECK: kernel_clamped {{.*}} depth 2
KERNEL void kernel_clamped(int n, double *a, const double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[i * n + j] += b[(i > 0 ? i - 1 : 0) * n + j] + b[i * n + (j + 1 < n ? j + 1 : n - 1)];
}

// CHECK: kernel_bumped {{.*}} depth 2
KERNEL void kernel_bumped(int n, double *a, const double *b) {
  for (int i = 0; i < n; i++, b++) {
    const double *p = b;
    for (int j = 0; j < n; j++)
      *a++ += *p++;
  }
}

// CHECK: kernel_swapped {{.*}} depth 2
KERNEL void kernel_swapped(int n, double *a, double *b) {
  for (int t = 0; t < n; t++) {
    for (int i = 1; i < n - 1; i++)
      b[i] = (a[i - 1] + a[i + 1]) / 2;
    double *old = a;
    a = b;
    b = old;
  }
}

// CHECK: kernel_indirect {{.*}} depth 2
KERNEL void kernel_indirect(int n, double *restrict a, const double *restrict b, const int *restrict bin) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[bin[j]] += b[i * n + j];
}

double *global_cells;
int global_size;

// CHECK: kernel_globals {{.*}} depth 2
KERNEL void kernel_globals(const double *b) {
  for (int i = 0; i < global_size; i++)
    for (int j = 0; j < global_size; j++)
      global_cells[j * global_size + i] += b[j];
}

struct Point {
  double x, y;
};

// CHECK: kernel_array_of_structs {{.*}} depth 2
KERNEL void kernel_array_of_structs(int n, struct Point *points) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      points[i].y += points[j].x - points[i].x;
}

int main(int argc, char **argv) {
  int n = ARG(1);
  double *a = doubles(2048), *b = doubles(2048);
  kernel_unsigned(n, a, b);
  kernel_size_t(n, n / 3, a, b);
  kernel_clamped(n, a, b);
  kernel_bumped(n, a, b);
  SHOW(a, 2048);
  kernel_swapped(n, a, b);
  kernel_indirect(n, a, b, ints(n, 5));
  global_cells = a;
  global_size = n;
  kernel_globals(b);
  kernel_array_of_structs(n, (struct Point *)b);
  SHOW(a, 2048);
  SHOW(b, 2048);
}
