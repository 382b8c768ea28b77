// Each side of a branch on data loads the row, so the check may read the table.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 7
// RUN: %fails %t 3
#include "support.h"

KERNEL void kernel(long n, const char *a, const char *b, int **length) {
  for (long i = 1; i < n; i++)
    for (long j = 1; j < n; j++)
      if (a[i] == b[j])
        length[i][j] = length[i - 1][j - 1] + 1;
      else
        length[i][j] = length[i - 1][j] > length[i][j - 1] ? length[i - 1][j] : length[i][j - 1];
}

int main(int argc, char **argv) {
  int *cells = ints(400, 3), *rows[20];
  for (int i = 0; i < 20; i++)
    rows[i] = cells + 20 * (i == 7 ? ARG(1) : i);
  kernel(20, (char *)ints(5, 1 << 10), (char *)ints(5, 1 << 10), rows);
  SHOW(cells, 400);
}
