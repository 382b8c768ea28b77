// Input data and the hash of a result, for the C and C++ programs.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static uint32_t next_random(void) {
  static uint32_t state = 1;
  state = state * 1664525u + 1013904223u;
  return state >> 8;
}

static void print_hash(const void *data, size_t bytes) {
  unsigned long long hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < bytes; i++)
    hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3;
  printf("%016llx\n", hash);
}

// Hidden from the optimizer, so that kernels are not specialized for them.
static volatile int sizes[] = {0, 1, 2, 7, 33, 300};
#define EACH_SIZE(n) for (int which = 0, n; which < 6 && (n = sizes[which], 1); which++)
