// LLVM gives the rows in the padding a copy of the loop over taps, which reads no image. That loop is as short as the
// other, so the new loops run for a small window.
//
// RUN: %plain-clang -O3 -march=x86-64-v3 %s -o %t.plain
// RUN: %traced %clang -O3 -march=x86-64-v3 %s -o %t
// RUN: env 'EMULATOR=qemu-x86_64 -cpu max' %passes %t 203 2
// RUN: env 'EMULATOR=qemu-x86_64 -cpu max' %passes %t 203 3
#include "support.h"

KERNEL void kernel(int planes, int rows, int columns, int height, int width, int side, int pad,
                   const float *image, float *best, int *place) {
  for (int p = 0; p < planes; p++)
    for (int y = 0; y < rows; y++)
      for (int x = 0; x < columns; x++) {
        float most = -1e30f;
        int at = -1;
        for (int v = 0; v < side; v++)
          for (int u = 0; u < side; u++) {
            int row = y + v - pad, column = x + u - pad, cell = (p * height + row) * width + column;
            float value = row >= 0 && row < height && column >= 0 && column < width ? image[cell] : -1e30f;
            at = value > most ? cell : at;
            most = value > most ? value : most;
          }
        best[(p * rows + y) * columns + x] = most;
        place[(p * rows + y) * columns + x] = at;
      }
}

int main(int argc, char **argv) {
  int n = ARG(1), side = ARG(2), planes = argc, cells = planes * n * n;
  double *values = doubles(cells);
  float *image = malloc(4 * cells), *best = malloc(4 * cells);
  int *place = malloc(4 * cells);
  for (int i = 0; i < cells; i++)
    image[i] = values[i];
  kernel(planes, n, n + argc - 3, n + argc / 4, n - argc / 5, side, side / 2, image, best, place);
  SHOW(best, cells);
  SHOW(place, cells);
}
