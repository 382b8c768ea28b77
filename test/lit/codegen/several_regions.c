// A call splits the function into regions, and each uses a result of the one before.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 21 | FileCheck %s
// CHECK-COUNT-3: lory: kernel {{.*}}: check passed, depth 2
// CHECK-NOT: lory
#include "support.h"

KERNEL double kernel(int n, int a[][32], double b[][32]) {
  int count = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      count += a[j][i] == 0;
  printf("%d\n", count);
  double sum = 0;
  for (int i = 0; i < count % 16 + 4; i++)
    for (int j = 0; j < n; j++)
      sum += b[j][i];
  printf("%a\n", sum);
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      b[j][i] /= sum + count;
  return sum;
}

int main(int argc, char **argv) {
  double *b = doubles(1024);
  printf("%a\n", kernel(ARG(1), (void *)ints(1024, 3), (void *)b));
  SHOW(b, 1024);
}
