// A matrix with two run-time strides is likely to be contiguous along one of its axes. Each version leaves the
// value that is used after the nest.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: rm -f %t.json
// RUN: %forced %clang -O3 -g %s -o %t -mllvm -lory-report=%t.json -Rpass=lory 2>&1 | FileCheck %s
// CHECK: remark: where cs = 1: {{.*}}; where rs = 1: {{.*}}; otherwise:
// RUN: FileCheck %s --check-prefix=REPORT <%t.json
// REPORT: "versions":[{"condition":"where cs = 1",{{.*}}"tests":["cs == 1"]
// REPORT-SAME: {"condition":"where rs = 1",{{.*}}{"condition":"otherwise",
//
// RUN: %passes %t 50 1 | grep 'version 1 of 3'
// RUN: %passes %t 1 50 | grep 'version 2 of 3'
// RUN: %passes %t 2 100 | grep 'version 3 of 3'
//
// Where the rows overlap, each version refuses, and one failure is reported.
// RUN: %fails %t 1 1 | count 1
//
// RUN: %threaded %clang -O3 %s -o %t %gomp
// RUN: %shares %t 1 50 | grep 'parallel, version 2 of 3'

#include "support.h"

KERNEL long kernel(long m, long n, long rs, long cs, long *a, const double *x) {
  long sum = 0;
  for (long i = 0; i < m; i++)
    for (long j = 0; j < n; j++)
      sum += a[i * rs + j * cs] += (long)(100 * x[j]) + i;
  return sum;
}

int main(int argc, char **argv) {
  long *a = calloc(5000, sizeof *a);
  printf("%ld\n", kernel(34 + argc, 38 + argc, ARG(1), ARG(2), a, doubles(50)));
  SHOW(a, 5000);
}
