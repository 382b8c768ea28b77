// A pointer to one int may be errno's, which libm's calls write within the nest.
//
// RUN: %plain-clang -O2 %s -lm -o %t.plain
// RUN: %forced %clang -O2 %s -lm -o %t
// RUN: %passes %t 20 apart
// RUN: %fails %t 1

#include <errno.h>
#include <math.h>

#include "support.h"

KERNEL void kernel(long count, long n, double a[restrict][20], const int *codes) {
  for (long i = 0; i < 20; i++)
    for (long j = 0; j < count; j++) {
      double logarithm = log(i == n ? -1 : a[j][i] + 2);
      a[j][i] = (i == n ? 0 : logarithm) + codes[j];
    }
}

int main(int argc, char **argv) {
  double *a = doubles(400);
  int *codes = argc > 2 ? ints(20, 9) : &errno;
  errno = 0;
  kernel(ARG(1), 7, (void *)a, codes);
  SHOW(a, 400);
}
