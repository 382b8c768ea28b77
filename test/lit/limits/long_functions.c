// Each of a hundred nests in a row is interchanged. A region past its budget is split, not dropped.
//
// RUN: seq 100 | sed 's/.*/NEST(&)/' > %t.100 && head -5 %t.100 > %t.5
// RUN: %clang -O2 -S -emit-llvm -DNESTS='"%t.100"' %s -o /dev/null -Rpass=lory 2>&1 \
// RUN:   | grep -c 'remark:.*interchanged' | FileCheck %s --check-prefix=HUNDRED
// HUNDRED: {{^}}100{{$}}
//
// RUN: %plain-clang -O2 -DNESTS='"%t.5"' %s -o %t.plain
// RUN: %forced %clang -O2 -DNESTS='"%t.5"' %s -o %t
// RUN: %passes %t 30 | count 1
// RUN: %forced %clang -O2 -DNESTS='"%t.5"' -mllvm -lory-dependences-computeout=1500 %s -o %t
// RUN: %passes %t 30 | count 5

#include "support.h"

#define NEST(number)           \
  for (long i = 0; i < n; i++) \
    for (long j = 0; j < n; j++) a[j][i] = a[j][i] * 0.75 + number;

KERNEL void kernel(long n, double a[n][n]) {
#include NESTS
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  kernel(n, (void *)a);
  SHOW(a, n * n);
}
