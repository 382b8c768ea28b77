// Each loop knows whether it is parallel, its schedule, and its trip count where that is constant.
// The source order is kept, so that the marks do not depend on the cost model.
//
// RUN: %emit-ir %s | %opt -disable-output -passes='lory-prepare,print<lory-ast>' \
// RUN:   -lory-process-unprofitable -lory-reschedule=false 2>&1 | FileCheck %s
// RUN: %clang -O2 -fno-discard-value-names -c %s -o %t.o -mllvm -lory-print-ast \
// RUN:   -mllvm -lory-process-unprofitable -mllvm -lory-reschedule=false 2>&1 | FileCheck %s

#define NEST                     \
  for (long i = 0; i < 100; i++) \
    for (long j = 0; j < 200; j++)

typedef long (*restrict Grid)[256];

// CHECK-LABEL: in 'both_parallel':
// CHECK-NEXT: if (1) {
// CHECK-NEXT: // outermost parallel, 100 iterations, schedule Stmt0: i0
// CHECK-NEXT: for (long c0 = 0; c0 <= 99; c0 += 1) {
// CHECK-NEXT: // innermost parallel, 200 iterations, schedule Stmt0: i1
// CHECK-NEXT: for (long c1 = 0; c1 <= 199; c1 += 1) {
// CHECK-NEXT: Stmt0(c0, c1);
// CHECK: else { /* original code */ }
void both_parallel(Grid a, Grid b) { NEST a[i][j] = b[j][i]; }

// CHECK-LABEL: in 'inner_parallel':
// CHECK: // 100 iterations
// CHECK: // outermost parallel, innermost parallel, 200 iterations
void inner_parallel(Grid a) { NEST a[i + 1][j] = a[i][j] * 3; }

// CHECK-LABEL: in 'outer_parallel':
// CHECK: // outermost parallel, 100 iterations
// CHECK: // 200 iterations
void outer_parallel(Grid a) { NEST a[i][j + 2] = a[i][j] * 3; }

// CHECK-LABEL: in 'reduction':
// CHECK: // outermost parallel, through reductions, 100 iterations
// CHECK: // innermost parallel, 200 iterations
void reduction(long *restrict s, Grid a) { NEST s[j] += a[i][j]; }

// CHECK-LABEL: in 'run_time_sizes':
// CHECK-NEXT: if ({{.*}}n >= 1
// CHECK: >= a_end
// CHECK: // schedule Stmt0: i0
// CHECK-NEXT: for (long c0 = 0; c0 <= n - 1; c0 += 1) {
// CHECK-NEXT: // outermost parallel, innermost parallel, schedule Stmt0: i1
// CHECK-NEXT: for (long c1 = 0; c1 <= c0; c1 += 1) {
void run_time_sizes(long n, long *a, const long *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j <= i; j++)
      a[j] = a[j] * 3 + b[i];
}
