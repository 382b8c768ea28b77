// A reduction's loop moves ahead of the other updates of its element, if they have its operator and only update.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: rm -f %t.json
// RUN: %forced %clang -O3 %s -o %t -mllvm -lory-report=%t.json
// RUN: grep "updates commuted" %t.json | FileCheck %s --implicit-check-not=kernel_
// CHECK: kernel_maximum{{.*}}interchanged
// CHECK: kernel_sum{{.*}}interchanged
// RUN: %passes %t 67 | count 5
// RUN: %passes %t 4
// RUN: %stressed %clang -O3 %s -o %t
// RUN: %passes %t 23 | count 5
#include "support.h"

#define MOST(a, b) __builtin_elementwise_max(a, b)
#define LEAST(a, b) __builtin_elementwise_min(a, b)
#define INTERVALS                   \
  for (long i = n - 2; i >= 0; i--) \
    for (long j = i + 2; j < n; j++)
#define SPLITS for (long k = i; k < j; k++)

KERNEL void kernel_maximum(long n, int s[n][n]) {
  INTERVALS {
    s[i][j] = MOST(s[i][j], s[i][j - 1] + 1);
    s[i][j] = MOST(s[i][j], s[i + 1][j]);
    SPLITS s[i][j] = MOST(s[i][j], s[i][k] + s[k + 1][j] - 40);
  }
}

KERNEL void kernel_sum(long n, unsigned s[n][n]) {
  INTERVALS {
    s[i][j] -= s[i][j - 1];
    SPLITS s[i][j] += s[i][k] * s[k + 1][j];
  }
}

KERNEL void kernel_other_operator(long n, int s[n][n]) {
  INTERVALS {
    s[i][j] = LEAST(s[i][j], s[i][j - 1]);
    SPLITS s[i][j] = MOST(s[i][j], s[i][k] + s[k + 1][j] - 40);
  }
}

// The last split point reads the sum so far.
KERNEL void kernel_reads_itself(long n, unsigned s[n][n]) {
  INTERVALS {
    s[i][j] += s[i][j - 1];
    for (long k = i; k <= j; k++)
      s[i][j] += s[i][k] * s[i + 1][k];
  }
}

KERNEL void kernel_rounds(long n, double s[n][n]) {
  INTERVALS {
    s[i][j] += s[i][j - 1] / 64;
    SPLITS s[i][j] += s[i][k] / (n + s[k + 1][j]);
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  void (*kernels[])(long, void *) = {(void *)kernel_maximum, (void *)kernel_sum, (void *)kernel_other_operator,
                                     (void *)kernel_reads_itself};
  for (int which = 0; which < 4; which++) {
    int *table = ints(n * n, 50);
    kernels[which](n, table);
    SHOW(table, n * n);
  }
  double *table = doubles(n * n);
  kernel_rounds(n, (void *)table);
  SHOW(table, n * n);
}
