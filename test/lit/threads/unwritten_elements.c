// No thread writes an element that the source would not, even with its old value: here the rows that
// the condition skips are read-only pages.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %threaded %clang -O2 -march=native -ffp-contract=off %s %gomp -o %t
// RUN: %shares %t
#include "support.h"
#include <sys/mman.h>

enum { ROWS = 24, COLUMNS = 8192 };

KERNEL void kernel(long rows, long columns, double a[restrict][COLUMNS], int wanted[restrict][COLUMNS]) {
  for (long j = 0; j < columns; j++)
    for (long i = 0; i < rows; i++)
      if (wanted[i][j])
        a[i][j] += 1;
}

int main(void) {
  double(*a)[COLUMNS] = mmap(0, ROWS * sizeof *a, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int(*wanted)[COLUMNS] = (void *)ints(ROWS * COLUMNS, 2);
  for (int i = 0; i < ROWS; i += 3) {
    __builtin_memset(wanted[i], 0, sizeof *wanted);
    mprotect(a[i], sizeof *a, PROT_READ);
  }
  kernel(ROWS, COLUMNS - 3, a, wanted);
  SHOW(a, ROWS);
}
