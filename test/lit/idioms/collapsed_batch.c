// Two loops over a batch of rows become one, where the rows follow each other in every array.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: rm -f %t.json
// RUN: %forced %clang -O2 %s -o %t -mllvm -lory-report=%t.json
// RUN: grep "loops collapsed" %t.json | FileCheck %s --implicit-check-not=kernel_not
// CHECK-DAG: kernel_rows
// CHECK-DAG: kernel_depth
// RUN: %passes %t 3 7 19 | count 5
// RUN: %passes %t 1 1 1 | count 5
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 4 5 11 | count 5
#include "support.h"

#define PARAMETERS long m, long len, long n, double a[][len][n], double w[][n], double c[][len][n]
#define EACH(i, n) for (long i = 0; i < (n); i++)

KERNEL void kernel_rows(PARAMETERS) {
  EACH(b, m) EACH(t, len) EACH(j, n) {
    double sum = 1;
    EACH(k, n) sum += a[b][t][k] * w[k][j];
    c[b][t][j] = sum;
  }
}

KERNEL void kernel_depth(PARAMETERS) {
  EACH(i, n) EACH(b, m) EACH(t, len) EACH(j, n) w[i][j] += a[b][t][i] * c[b][t][j] / 64;
}

KERNEL void kernel_not_whole(PARAMETERS) {
  EACH(b, m) EACH(t, (len + 1) / 2) EACH(j, n) EACH(k, n) c[b][t][j] += a[b][t][k] * w[k][j];
}

KERNEL void kernel_not_in_order(PARAMETERS) {
  EACH(i, n) EACH(t, len) EACH(b, m) EACH(j, n) w[i][j] += a[b][t][i] * c[b][t][j] / 64;
}

KERNEL void kernel_not_anonymous(PARAMETERS) {
  EACH(b, m) EACH(t, len) EACH(j, n) EACH(k, n) c[b][t][j] += a[b][t][k] * w[k][j] * t;
}

int main(int argc, char **argv) {
  long m = ARG(1), len = ARG(2), n = ARG(3);
  double *a = doubles(m * len * n), *w = doubles(n * n), *c = doubles(m * len * n);
#define ARGUMENTS m, len, n, (void *)a, (void *)w, (void *)c
  kernel_rows(ARGUMENTS);
  kernel_depth(ARGUMENTS);
  kernel_not_whole(ARGUMENTS);
  kernel_not_in_order(ARGUMENTS);
  kernel_not_anonymous(ARGUMENTS);
  SHOW(w, n * n), SHOW(c, m * len * n);
}
