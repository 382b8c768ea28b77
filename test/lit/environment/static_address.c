// GlobalsAA has recorded that the address of `state` is never taken. The new code gets a pointer into it as an
// argument, while its copy of the innermost loop still names it. The two must be taken to alias.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 %s -o %t
// RUN: %passes %t 0
// RUN: %threaded %clang -O3 %s %gomp -o %t
// RUN: %shares %t 0
#include "support.h"

enum { N = 200 };
static int state[2][N];
static double seen[N][N], start[N][N];

KERNEL void kernel(double limit, long row) {
  int *watched = state[row];
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      seen[i][j] = watched[i];
      int steps = 0;
      for (double x = start[i][j]; x < limit; x = x * x + 0.3, steps++)
        if (x > 1)
          state[0][i] = steps;
    }
}

int main(int argc, char **argv) {
  fill(start[0], N * N);
  kernel(50 * argc, ARG(1));
  SHOW(seen, N);
}
