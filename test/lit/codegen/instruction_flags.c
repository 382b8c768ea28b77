// Two instructions that differ only in a flag such as `exact` stay different. An exact division by 12 is a
// multiplication, which is wrong for other dividends.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t && %passes %t 9
#include "support.h"

struct triple {
  int x, y, z;
};

KERNEL void kernel(long n, long to[restrict n][n], struct triple *ends[restrict n], long from[restrict n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      to[j][i] = (ends[j] - ends[i]) ^ (from[j][i] / 12);
}

int main(int argc, char **argv) {
  static struct triple triples[100];
  long n = ARG(1), to[n][n];
  struct triple *ends[n];
  for (long i = 0; i < n; i++)
    ends[i] = triples + next_random() % 100;
  kernel(n, to, ends, (void *)ints(2 * n * n, 1000));
  SHOW(to, n);
}
