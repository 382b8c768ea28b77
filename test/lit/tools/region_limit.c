// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 -g -mllvm -lory-region-limit=1 -Rpass-missed=lory %s -o %t 2>%t.said
// RUN: FileCheck %s < %t.said
// RUN: %passes %t 20 | FileCheck %s --check-prefix=RAN --implicit-check-not=lory
// RAN: lory: kernel_first {{.*}} check passed

#include "support.h"

KERNEL void kernel_first(long n, double a[n][n]) {
  // CHECK: lory: region 1: kernel_first {{.*}}region_limit.c:[[@LINE+1]]:3: transformed
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[j][i] += i;
}

KERNEL void kernel_second(long n, double a[n][n]) {
  // CHECK: lory: region 2: kernel_second {{.*}}region_limit.c:[[@LINE+2]]:3: left alone
  // CHECK: remark: {{.*}}past -lory-region-limit
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[j][i] *= j;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  kernel_first(n, (void *)a);
  kernel_second(n, (void *)a);
  SHOW(a, n * n);
}
