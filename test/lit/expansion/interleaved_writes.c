// isl's data flow finds only the last of these four interleaved writes. The others must not count as dead.
// In `periodic`, it takes the first of several periodic writes for the last.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 -mllvm -lory-run-dce %s -o %t
// RUN: %passes %t
// RUN: %forced %clang -O3 -mllvm -lory-enable-mse %s -o %t
// RUN: %passes %t

#include "support.h"

KERNEL void kernel(double alpha, double a[][16][13], double c[][1][16]) {
  for (long k = 0; k < 16; k += 2)
    for (long j = k - 9; j < 4; j++)
      for (long i = 0; i < j; i++) a[k][0][i] = alpha;
  for (long i = 0; i < 16; i++)
    for (long j = 0; j < 16; j++)
      for (long k = 0; k < 16; k += 4) {
        c[k][0][0] = c[0][0][j] * 0.4375;
        a[j][i][k] = 0.3125;
      }
}

unsigned cells[80][80];

KERNEL void periodic(const int *restrict size) {
  for (int i = 0; i < *size; i++)
    for (int j = 0; j < *size / 4; j++) cells[0][j + 1] = 7;
  for (int i = 2; i < *size; i++)
    for (int j = 0; j < *size; j++) {
      cells[2][j] += cells[0][j + 1];
      if ((j + 1) % 4 <= 1) cells[i][j % 2 + 1] = 5;
    }
}

int main(void) {
  periodic(&(int){69});
  SHOW(cells, 80);
  double *a = doubles(3328);
  kernel(0.7, (void *)a, (void *)doubles(208));
  SHOW(a, 3328);
}
