// A table that a byte indexes has a known range, so the check can tell whether it is written.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 256
// RUN: %fails %t 255
#include "support.h"

KERNEL void kernel(long n, const unsigned char *keys, const double *table, double *out) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      out[i * n + j] = table[keys[i * n + j]] + 1;
}

int main(int argc, char **argv) {
  double *memory = doubles(256 + 1600);
  kernel(40, (unsigned char *)ints(400, 1 << 20), memory, memory + ARG(1));
  SHOW(memory, 256 + 1600);
}
