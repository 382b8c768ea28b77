// At exit, each region reports its cycles, its entries and how often the check passed.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 -g %s -o %t -mllvm -lory-codegen-perf-monitoring
// RUN: %agrees %t 40
// RUN: FileCheck %s < %t.errors
// RUN: %threaded %clang -O2 %s -o %t -mllvm -lory-codegen-perf-monitoring %gomp
// RUN: %agrees %t 40
// RUN: FileCheck %s < %t.errors
#include "support.h"

// CHECK-DAG: lory: kernel {{.*}}---{{.*}}: {{[1-9][0-9]*}} cycles, 5 entries, 3 passed the check
KERNEL void kernel(long n, double to[n][n], double from[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      to[j][i] += from[j][i];
}

// A name is text, not a format. The time of the original loops counts too.
// CHECK-DAG: lory: 100%s%n {{.*}}: {{[1-9][0-9]*}} cycles, 1 entries, 0 passed the check
double odd_name(long n, double to[n][n], double from[n][n]) __asm__("100%s%n");
KERNEL double odd_name(long n, double to[n][n], double from[n][n]) {
  double sum = 0;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      sum += to[j][i] += from[j][i];
  return sum;
}

// CHECK-DAG: lory: never_called {{.*}}: 0 cycles, 0 entries, 0 passed the check
void never_called(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] *= 2;
}

// Without rows, control joins the original loops after their check, where no time is being taken.
// CHECK-DAG: lory: from_the_side {{.*}}: 0 cycles, 0 entries, 0 passed the check
KERNEL void from_the_side(long rows, long n, double a[n][n], double b[n][n]) {
  for (long i = 0; i < rows; i++)
    for (long j = 0; j < 500; j++)
      a[j][i] += 1;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      b[j][i] *= 2;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *b = doubles(n * n);
  for (int call = 0; call < 5; call++)
    kernel(n, (void *)a, (void *)(call % 2 ? a : b));
  printf("%a\n", odd_name(n, (void *)a, (void *)a));
  from_the_side(argc - 2, n, (void *)a, (void *)b);
  SHOW(a, n * n);
}
