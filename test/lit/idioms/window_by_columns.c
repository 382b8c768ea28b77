// GVN carries an element of the window from column to column, and loads the first one before the nest. The loops are
// interchanged all the same.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %traced %clang -O3 %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// CHECK: remark: {{.*}}interchanged
// RUN: %passes %t
#include "support.h"

enum { N = 1024 };
double picture[N][N], smooth[N][N];

KERNEL void kernel(void) {
  for (int x = 1; x < N - 1; x++)
    for (int y = 1; y < N - 1; y++) {
      smooth[y][x] = 0;
      for (int dx = -1; dx <= 1; dx++)
        for (int dy = -1; dy <= 1; dy++)
          smooth[y][x] += picture[y + dy][x + dx];
    }
}

int main(void) {
  fill(*picture, N * N);
  kernel();
  SHOW(smooth, N);
}
