// A piece of a domain that exists for one value of a parameter does not stretch a loop or its tiles for the others.
// Here `origin + 1` wraps if `origin` is -1, and a loop from -1 would take 2^40 steps.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 %s -o %t
// RUN: %passes %t 23 | count 2
// RUN: %stressed %clang -O3 %s -o %t
// RUN: %passes %t 23 | count 2
#include "support.h"

struct sizes {
  size_t rows, columns;
};

double sums[40][40], terms[40][40];

KERNEL void kernel_opaque(const struct sizes *sizes, size_t origin, double *restrict weights, size_t pitch) {
  for (size_t i = origin; i < origin + sizes->rows; i++)
    for (size_t k = origin + 1; k < i; k++)
      if (weights[(i - origin) * pitch + (k - origin)] > 0.0625)
        for (size_t j = origin; j < origin + sizes->columns; j++)
          sums[i - origin][j - origin] += weights[(i - origin) * pitch + (k - origin)] * terms[k - origin][j - origin];
}

KERNEL void kernel_affine(size_t rows, size_t origin) {
  for (size_t i = origin; i < origin + rows; i++)
    for (size_t k = origin + 1; k < i; k++)
      terms[k - origin][i - origin] += sums[i - origin][k - origin];
}

int main(int argc, char **argv) {
  size_t n = ARG(1), origin = (1ull << 40) - 64;
  __builtin_memcpy(terms, doubles(40 * 40), sizeof terms);
  kernel_opaque(&(struct sizes){n, n}, origin, doubles(n * n), n);
  kernel_affine(n, origin);
  SHOW(sums[0], 40 * 40);
  SHOW(terms[0], 40 * 40);
}
