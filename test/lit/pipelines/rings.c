// A temporary between nests shrinks to a ring, unless its contents matter before or after them.
//
// DEFINE: %{flags} = -O3 -gline-tables-only %s
// RUN: %plain-clang %{flags} -o %t.plain
// RUN: %traced %clang %{flags} -o %t -Rpass=lory -fno-caret-diagnostics 2>&1 | FileCheck %s --implicit-check-not=shrunk
// RUN: %agrees %t 1300 | grep -E 'kernel_(chain|zero_border|window|each_step) .*check passed' | count 4
// RUN: %agrees %t 9
// RUN: %stressed %clang %{flags} -o %t
// RUN: %agrees %t 37 && %agrees %t 5
#include "../Inputs/support.h"
#include <string.h>

#define EACH(border) for (long y = border; y < n - border; y++) for (long x = 0; x < n; x++)
#define AT(image, dy) image[(y + dy) * n + x]

KERNEL void kernel_chain(long n, const double *in, double *out) {
  double *first = malloc(8 * n * n);
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} fused{{.*}} temporaries shrunk to {{[0-9]+}} rows
  EACH(1) AT(first, 0) = AT(in, -1) + AT(in, 1);
  double *second = malloc(8 * n * n);
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} shrunk
  EACH(2) AT(second, 0) = AT(first, -1) * AT(first, 1);
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} shrunk
  EACH(4) AT(out, 0) = AT(second, -2) - AT(second, 2);
  free(first), free(second);
}

KERNEL void kernel_zero_border(long n, const double *in, double *out) {
  double *halves = calloc(n * n, 8);
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} shrunk
  EACH(1) AT(halves, 0) = AT(in, -1) / 2;
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} shrunk
  EACH(1) AT(out, 0) = AT(halves, -1) + AT(halves, 1);
  free(halves);
}

KERNEL void kernel_window(long n, const double *in, double *out) {
  double *squares = malloc(8 * n * n);
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} shrunk
  EACH(0) AT(squares, 0) = AT(in, 0) * AT(in, 0);
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} shrunk
  EACH(3) {
    double sum = 0;
    for (long dy = -3; dy <= 3; dy++)
      sum += AT(squares, dy);
    AT(out, 0) = sum;
  }
  free(squares);
}

KERNEL void kernel_each_step(long n, double *field) {
  for (int step = 0; step < 30; step += 1 + next_random() % 2 * 20) {
    double *flux = malloc(8 * n * n);
    // CHECK-DAG: :[[@LINE+1]]:{{.*}} shrunk
    EACH(1) AT(flux, 0) = AT(field, 1) - AT(field, 0);
    // CHECK-DAG: :[[@LINE+1]]:{{.*}} shrunk
    EACH(2) AT(field, 0) += 0.1 * (AT(flux, 0) - AT(flux, -1));
    free(flux);
  }
}

KERNEL double kernel_read_later(long n, const double *in, double *out) {
  double *kept = malloc(8 * n * n);
  EACH(0) AT(kept, 0) = AT(in, 0) + 1;
  EACH(1) AT(out, 0) = AT(kept, -1) + AT(kept, 1);
  double any = kept[next_random() % n];
  free(kept);
  return any;
}

KERNEL void kernel_filled_before(long n, const double *in, double *out) {
  double *filled = malloc(8 * n * n);
  memset(filled, 1, 8 * n * n);
  EACH(1) AT(filled, 0) = AT(in, 0) + 1;
  EACH(1) AT(out, 0) = AT(filled, -1) + AT(filled, 1);
  free(filled);
}

KERNEL void kernel_carried(long n, double *field) {
  double *sums = calloc(n * n, 8);
  for (int step = 0; step < 3; step += 1 + next_random() % 2) {
    EACH(1) AT(sums, 0) += AT(field, 1);
    EACH(2) AT(field, 0) = AT(sums, 0) - AT(sums, -1);
  }
  free(sums);
}

KERNEL void kernel_escapes(long n, const double *in, double *out) {
  double *shown = malloc(8 * n * n);
  EACH(0) AT(shown, 0) = AT(in, 0) + 1;
  EACH(1) AT(out, 0) = AT(shown, -1) + AT(shown, 1);
  SHOW(shown, n * n);
  free(shown);
}

// The first row's test never holds, so the row before it need not exist.
KERNEL void kernel_guarded_read(long n, const double *in, double *out) {
  double *twice = malloc(8 * n * n);
  EACH(0) AT(twice, 0) = 2 * AT(in, 0);
  EACH(0) AT(out, 0) = AT(in, 0) < 0 ? AT(twice, -1) : AT(twice, 0);
  free(twice);
}

SUPPORT int start(long n) {
  double *in = doubles(n * n), *out = doubles(n * n);
  kernel_chain(n, in, out), SHOW(out, n * n);
  kernel_zero_border(n, in, out), SHOW(out, n * n);
  kernel_window(n, in, out), SHOW(out, n * n);
  kernel_each_step(n, out), SHOW(out, n * n);
  printf("%a\n", kernel_read_later(n, in, out));
  kernel_filled_before(n, in, out), SHOW(out, n * n);
  kernel_carried(n, out), SHOW(out, n * n);
  kernel_guarded_read(n, in, out), SHOW(out, n * n);
  kernel_escapes(n, in, out);
  return 0;
}

int main(int argc, char **argv) { return start(ARG(1)); }
