// Each assumption records its reason and its test.
//
// RUN: %emit-ir %s | %opt -lory-process-unprofitable -disable-output -passes='lory-prepare,print<lory-scops>' 2>&1 | FileCheck %s

#define NEST                   \
  for (long i = 0; i < n; i++) \
    for (long j = 0; j < n; j++)

// CHECK-LABEL: in 'may_alias':
// CHECK-DAG: Parameter [[A_END:a_end[0-9]*]] = 8 * n + a
// CHECK-DAG: Parameter [[B_END:b_end[0-9]*]] = 8 * n + b
// CHECK: arrays do not overlap: a{{[_a-z0-9]*}} >= [[B_END]] || b{{[_a-z0-9]*}} >= [[A_END]]
// CHECK: sizes are below 2^40: n <= 1099511627775
void may_alias(long n, double *a, const double *b) { NEST a[j] += b[i]; }

// CHECK-LABEL: in 'restricted':
// CHECK-NOT: arrays do not overlap
// CHECK: Arrays:
void restricted(long n, double *restrict a, const double *restrict b) { NEST a[j] += b[i]; }

// CHECK-LABEL: in 'short_rows':
// CHECK: Context: [n] -> { : 0 < n <= 64 }
// CHECK: subscripts stay within their rows: n <= 64
void short_rows(long n, double a[][64]) { NEST a[i][j] = 1; }

// CHECK-LABEL: in 'bounds_check':
// CHECK: no bounds check or assertion fails: size >= 2 * n - 1
void bounds_check(long n, long size, double *a) {
  NEST {
    if (i + j >= size)
      __builtin_trap();
    a[i + j] += 1;
  }
}

// CHECK-LABEL: in 'loaded_base':
// CHECK: Parameter [[BASE:[a-z_0-9]+]] = load from a
// CHECK: arrays do not overlap: {{.*}}[[BASE]]_end
// CHECK: at [[BASE]], byte strides (1)
void loaded_base(long n, char **a) { NEST(*a)[i + j] += 1; }

// CHECK-LABEL: in 'assumed':
// CHECK: Context: [n] -> { : 0 < n <= 50 }
// CHECK-NOT: subscripts stay within their rows
// CHECK: Arrays:
void assumed(long n, double a[][64]) {
  __builtin_assume(n <= 50);
  NEST a[i][j] = 1;
}
