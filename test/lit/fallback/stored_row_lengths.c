// A length beside each row's pointer is taken to be the same in all rows, unless the nest writes it.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 20
// RUN: %fails %t 19
// RUN: %fails %t 0
#include "support.h"

struct Row {
  long length;
  double *cells;
};

KERNEL void kernel(long n, const struct Row *rows, double *sums) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < rows[i].length; j++)
      sums[j] += rows[i].cells[j];
}

__attribute__((noinline)) void shortening(long n, struct Row *rows, double *sums) {
  for (long i = 0; i < n - 1; i++) {
    for (long j = 0; j < rows[i].length; j++)
      sums[j] += rows[i].cells[j];
    rows[i + 1].length = 19 - i;
  }
}

int main(int argc, char **argv) {
  struct Row rows[12];
  for (int i = 0; i < 12; i++)
    rows[i] = (struct Row){i == 11 ? ARG(1) : 20, doubles(20)};
  double *sums = doubles(20);
  kernel(12, rows, sums);
  shortening(12, rows, sums);
  SHOW(sums, 20);
}
