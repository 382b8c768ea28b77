// Parameters that are named as isl's keywords get names that import again.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %export && %edit SAME && %import 2>&1 | grep -c 'remark: imported from' | grep -x 1
// RUN: %passes %t 9
// SAME-EDIT: _implies => _implies
#include "support.h"

KERNEL void kernel(long implies, long Infinity, long exists, long NaN, double a[][NaN]) {
  for (long rat = exists; rat < implies; rat++)
    for (long mod = 0; mod < Infinity; mod++)
      a[mod][rat] *= 3;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  kernel(n, n, 1, n, (void *)a);
  SHOW(a, n * n);
}
