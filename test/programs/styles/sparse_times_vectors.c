// A sparse matrix times several vectors. Idiom: compressed rows, whose bounds are read from memory, and a
// status code for a bad argument.
#include "hash.h"

__attribute__((noinline)) int sparse_kernel(int rows, int count, int capacity, const int *restrict start,
                                            const int *restrict column, const float *restrict value,
                                            const float *restrict x, float *restrict y) {
  for (int v = 0; v < count; v++)
    for (int i = 0; i < rows; i++) {
      if (i * count + v >= capacity)
        return -1;
      float sum = 0;
      for (int k = start[i]; k < start[i + 1]; k++)
        sum += value[k] * x[column[k] * count + v];
      y[i * count + v] = sum;
    }
  return 0;
}

int main(void) {
  EACH_SIZE(n) {
    int count = n / 2 + 1, *start = calloc(n + 1, sizeof *start), *column = calloc(5 * n + 1, sizeof *column);
    float *value = calloc(5 * n + 1, sizeof *value), *x = calloc(n * count + 1, sizeof *x);
    float *y = calloc(n * count + 1, sizeof *y);
    for (int i = 0; i < n; i++)
      start[i + 1] = start[i] + next_random() % 6;
    for (int k = 0; k < start[n]; k++)
      column[k] = next_random() % n, value[k] = next_random() % 1000 / 997.0f;
    for (int i = 0; i < n * count; i++)
      x[i] = next_random() % 1000 / 997.0f;
    for (int missing = 1; missing >= 0; missing--) {
      printf("%d\n", sparse_kernel(n, count, n * count - missing, start, column, value, x, y));
      print_hash(y, n * count * sizeof *y);
    }
    free(start), free(column), free(value), free(x), free(y);
  }
}
