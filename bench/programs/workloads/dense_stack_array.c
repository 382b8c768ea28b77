// A dense layer with a rectifier. Idiom: each sample's sums are in a variable-length array that is
// declared within the nest.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

__attribute__((noinline))
void dense_kernel(int m, int n, int p, const double *x, const double *weights, double *y) {
  for (int i = 0; i < m; i++) {
    double sums[n + 1];
    for (int j = 0; j < n; j++)
      sums[j] = 0;
    for (int k = 0; k < p; k++)
      for (int j = 0; j < n; j++)
        sums[j] += x[i * p + k] * weights[k * n + j];
    for (int j = 0; j < n; j++)
      y[i * n + j] = sums[j] > 0 ? sums[j] : 0;
  }
}

static double *random_array(size_t n, uint32_t seed) {
  double *p = malloc((n + 1) * sizeof *p);
  for (size_t i = 0; i < n; i++) {
    seed = seed * 1664525u + 1013904223u;
    p[i] = (seed >> 8) / 16777259.0 - 0.5;
  }
  return p;
}

static unsigned long long hash(unsigned long long h, const void *p, size_t bytes) {
  for (size_t i = 0; i < bytes; i++)
    h = (h ^ ((const unsigned char *)p)[i]) * 0x100000001b3;
  return h;
}

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + 1e-9 * t.tv_nsec;
}

static double run(int m, int n, int p) {
  double *a = random_array(m * p, 1), *b = random_array(p * n, 2), *c = random_array(m * n, 3);
  double start = now();
  dense_kernel(m, n, p, a, b, c);
  double seconds = now() - start;
  printf("%016llx\n", hash(0xcbf29ce484222325, c, sizeof *c * m * n));
  free(a), free(b), free(c);
  return seconds;
}

int main(int argc, char **argv) {
  // The first entry is the large case, the others are the `small` sweep.
  static volatile int sizes[][3] = {
      {620, 700, 660}, {0, 3, 2}, {3, 0, 2}, {3, 2, 0}, {1, 1, 1}, {2, 2, 2}, {3, 3, 3},
      {7, 7, 7}, {31, 31, 31}, {33, 33, 33}, {65, 65, 65}, {1, 65, 7}, {33, 7, 65}, {65, 31, 2}};
  int sweep = argc > 1 && strcmp(argv[1], "small") == 0;
  double seconds = 0;
  for (int i = sweep; i < (sweep ? 14 : 1); i++)
    seconds += run(sizes[i][0], sizes[i][1], sizes[i][2]);
  fprintf(stderr, "time: %.6f\n", seconds);
}
