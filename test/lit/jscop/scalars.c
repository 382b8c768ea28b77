// The accesses of a scalar can move to an array of the program, or to a new one.
//
// DEFINE: %{type} = double
// DEFINE: %{check} = %export -DT=%{type} %asan \
// DEFINE:   && %edit PROGRAM && %import -DT=%{type} %asan \
// DEFINE:   && %plain-clang -O2 -DT=%{type} -DPROGRAM %s -o %t.plain && %passes %t 13 \
// DEFINE:   && %edit NEW %{type} && %import -DT=%{type} %asan \
// DEFINE:   && %plain-clang -O2 -DT=%{type} %s -o %t.plain && %passes %t 13
// RUN: %{check}
// REDEFINE: %{type} = int
// RUN: %{check}
//
// Left as it is, a scalar gets as many cells as the schedule keeps alive.
// RUN: %edit TILED && %import -DT=%{type} %asan && %passes %t 13
// TILED-EDIT: Stmt0[i0] -> [0, i0, => Stmt0[i0] -> [floor(i0/4), -1,
// TILED-EDIT: [0, i0, 1, => [floor(i0/4), i0, 1,
//
// PROGRAM-EDIT: Scalar_sum{{\w*}}[i0] => MemRef_spare[i0]
// NEW-EDIT: Scalar_sum{{\w*}}[i0] => Sums[n - 1 - i0]
// double-ARRAY: {"name": "Sums", "sizes": ["n"], "type": "double", "allocation": "heap"}
// int-ARRAY: {"name": "Sums", "sizes": ["n"], "type": "i32", "allocation": "heap"}
#include "support.h"

KERNEL void kernel(long n, T a[n][n], T spare[n]) {
#pragma nounroll
  for (int round = 0; round < 3; round++) {
    for (long i = 0; i < n; i++) {
      T sum = spare[i];
      for (long j = 0; j < n; j++)
        a[j][i] = sum = sum / 2 + a[i][j];
#ifdef PROGRAM
      spare[i] = sum;
#endif
    }
    SHOW(a, n);
    SHOW(spare, n);
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  T *values = malloc((n * n + n) * sizeof(T));
  for (long i = 0; i < n * n + n; i++)
    values[i] = (T)(next_random() % 1000) / 7;
  kernel(n, (void *)values, values + n * n);
  free(values);
}
