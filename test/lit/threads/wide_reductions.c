// Partial results start from the identity of their own type, however wide it is.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %threaded %clang -O2 -Werror %s %gomp -o %t
// RUN: %shares %t 200 | count 3
#include "support.h"

#define NEST                   \
  for (long i = 0; i < n; i++) \
    for (long j = 0; j < n; j++)

typedef _BitInt(100) Wide;

KERNEL long kernel_least(long n, int a[n][n], long scale) {
  Wide least = (Wide)1 << 90;
  NEST {
    Wide value = (Wide)(a[i][j] + 1) * scale;
    least = value < least ? value : least;
  }
  return least >> 40;
}

KERNEL long kernel_greatest(long n, int a[n][n], long scale) {
  __int128 greatest = -((__int128)1 << 120);
  NEST {
    __int128 value = (__int128)(-1 - a[i][j]) * scale;
    greatest = value > greatest ? value : greatest;
  }
  return greatest >> 40;
}

// Sums of small integers are exact in any order.
KERNEL long double kernel_sum(long n, int a[n][n]) {
#pragma clang fp reassociate(on)
  long double sum = 0;
  NEST sum += a[i][j];
  return sum;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  void *a = ints(n * n, 1000);
  printf("%ld %ld %La\n", kernel_least(n, a, n << 50), kernel_greatest(n, a, n << 50), kernel_sum(n, a));
}
