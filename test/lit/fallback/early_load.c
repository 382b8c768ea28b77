// The run-time check reads nothing that the source would not. Each kernel gets a pointer that must not be followed.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t
// RUN: %agrees %t 20 1 | FileCheck %s
// RUN: %passes %t 20 0 | FileCheck %s --check-prefix=SAFE
// CHECK: kernel_checked {{.*}} check failed
// CHECK: kernel_optional_rows {{.*}} check failed
// SAFE: kernel_checked {{.*}} check passed, depth 2
// SAFE: kernel_rows {{.*}} check passed, depth 2
// SAFE: kernel_optional_rows {{.*}} check passed, depth 2
#include "support.h"
#include <setjmp.h>

struct Item {
  long length;
};

static jmp_buf stopped;

__attribute__((noreturn)) SUPPORT void stop(void) { longjmp(stopped, 1); }

// `current` points into `slots`, at an entry that is null until the nest writes it.
KERNEL void kernel_written(long n, struct Item **slots, struct Item *const *current, struct Item *fresh,
                           double a[restrict][n]) {
  for (long j = 0; j < n; j++) {
    slots[j] = fresh;
    long length = (*current)->length;
    for (long i = 0; i < length; i++) {
      a[i][j] += 1;
      slots[n + i] = fresh;
    }
  }
}

// The error exit guards the read of `inner`, which also bounds the loop that the exit is in.
KERNEL void kernel_checked(long n, long limit, long *inner, long a[][n]) {
  long j = 0;
  do {
    if (j * n >= limit)
      stop();
    for (long i = 0; i < n; i++)
      a[i][j] += i;
  } while (++j < *inner);
}

// The table `b` exists only where a parameter says so.
KERNEL void kernel_rows(long n, long count, double **a, double **b) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      a[i][j] += 1;
      if (i < count)
        b[i][j] += a[i][j];
    }
}

// Like `b` above, but all of its rows are used or none.
KERNEL void kernel_optional_rows(long n, long first, double **a, double **b) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      a[i][j] += 1;
      if (j >= first)
        b[i][j] += a[i][j];
    }
}

SUPPORT double **rows(long n) {
  double **table = malloc(n * sizeof *table);
  for (long i = 0; i < n; i++)
    table[i] = doubles(n);
  return table;
}

__attribute__((optnone)) int main(int argc, char **argv) {
  long n = ARG(1), is_null = ARG(2), *counts = calloc(n * n, sizeof(long));
  double *a = doubles(n * n), **table = rows(n);
  struct Item fresh = {n}, **slots = calloc(2 * n, sizeof *slots);
  if (is_null)
    kernel_written(n, slots, slots, &fresh, (void *)a);
  if (!setjmp(stopped))
    kernel_checked(n, is_null ? 0 : n * n, is_null ? NULL : &n, (void *)counts);
  kernel_rows(n, is_null ? 0 : n, table, is_null ? NULL : rows(n));
  kernel_optional_rows(n, is_null ? n : 0, table, is_null ? NULL : rows(n));
  SHOW(a, n * n);
  SHOW(counts, n * n);
  SHOW(table[n - 1], n);
}
