// An escape-time picture, drawn column by column. Idiom: an inner loop that ends on data.
#include "hash.h"

__attribute__((noinline)) void mandelbrot_kernel(int *picture, int width, int height, int limit) {
  for (int x = 0; x < width; x++)
    for (int y = 0; y < height; y++) {
      double cr = 3.0 * x / width - 2, ci = 2.0 * y / height - 1, zr = 0, zi = 0;
      int steps = 0;
      while (steps < limit && zr * zr + zi * zi <= 4) {
        double next = zr * zr - zi * zi + cr;
        zi = 2 * zr * zi + ci;
        zr = next;
        steps++;
      }
      picture[y * width + x] = steps;
    }
}

int main(void) {
  EACH_SIZE(n) {
    int *picture = calloc(n * (n + 3) + 1, sizeof *picture);
    mandelbrot_kernel(picture, n + 3, n, n % 50);
    print_hash(picture, n * (n + 3) * sizeof *picture);
    free(picture);
  }
}
