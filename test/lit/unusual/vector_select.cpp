// A select on a vector of conditions gives its division no guard.
//
// RUN: %plain-clangxx -O2 %s -o %t.plain
// RUN: %forced %clangxx -O2 %s -o %t
// RUN: %passes %t 37
#include "support.h"

typedef float Pair __attribute__((vector_size(8)));

KERNEL void kernel(long n, Pair *__restrict a, const Pair *__restrict b) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i * n + j] = b[i * n + j] > 0 ? a[i * n + j] / b[i * n + j] : Pair{};
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  kernel(n, (Pair *)a, (Pair *)doubles(n * n));
  SHOW(a, n * n);
}
