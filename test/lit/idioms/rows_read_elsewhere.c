// Only a branch on data loads row k, but other iterations load every row, so the check may read the table.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 7 | FileCheck %s
// RUN: %fails %t 3
// CHECK: depth 3
#include "support.h"

enum { FAR = 9 };

KERNEL void kernel(int n, int **d) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        if (d[i][k] != FAR && d[k][j] != FAR && d[i][k] + d[k][j] < d[i][j])
          d[i][j] = d[i][k] + d[k][j];
}

int main(int argc, char **argv) {
  int *cells = ints(400, 40), *rows[20];
  for (int i = 0; i < 20; i++)
    rows[i] = cells + 20 * (i == 7 ? ARG(1) : i);
  kernel(20, rows);
  SHOW(cells, 400);
}
