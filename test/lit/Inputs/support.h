// Data and output for the tests that run. None of it is optimized.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline))
#define SUPPORT __attribute__((noinline, optnone, unused)) static

// The command line's argument number `index`.
#define ARG(index) atol(argv[index])

SUPPORT unsigned next_random(void) {
  static uint32_t state = 1;
  state = state * 1664525u + 1013904223u;
  return state >> 12;
}

// Sums of these round, so their order shows in the result.
SUPPORT void fill(double *values, size_t count) {
  for (size_t i = 0; i < count; i++)
    values[i] = (next_random() % 1000 + 1) / 997.0;
}

SUPPORT double *doubles(size_t count) {
  double *values = (double *)malloc(count * sizeof(double) + 1);
  fill(values, count);
  return values;
}

SUPPORT int *ints(size_t count, int limit) {
  int *values = (int *)malloc(count * sizeof(int) + 1);
  for (size_t i = 0; i < count; i++)
    values[i] = next_random() % limit;
  return values;
}

SUPPORT void show_bytes(const void *data, size_t bytes) {
  uint64_t hash = 0;
  for (size_t i = 0; i < bytes; i++)
    hash = (hash ^ ((const unsigned char *)data)[i]) * 0x9e3779b97f4a7c15u + 1;
  printf("%016llx\n", (unsigned long long)hash);
  fflush(stdout);
}

#define SHOW(values, count) show_bytes(values, (count) * sizeof *(values))
