// Each reason has a name in the optimization record, and a remark that gives the line and the variable.
//
// RUN: %clang -O2 -g -c %s -o %t.o -Rpass-missed=lory -Rpass-analysis=lory -fno-caret-diagnostics \
// RUN:   -foptimization-record-passes=lory -foptimization-record-file=%t.yaml 2>&1 | FileCheck %s
// RUN: FileCheck %s --check-prefix=NAME < %t.yaml
#include <string.h>

typedef double Grid[64][64];

// NAME: Name: SingleLoop
void single_loop(long n, double *a) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: a single loop has no other order
  for (long i = 0; i < n; i++)
    a[i] += 1;
}

// NAME: Name: LoopHint
void hinted(long n, Grid a) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the loop at line [[@LINE+3]] has its own optimization hint
  for (long i = 0; i < n; i++)
#pragma clang loop vectorize(disable)
    for (long j = 0; j < n; j++)
      a[j][i] += 1;
}

// NAME: Name: VolatileOrAtomic
void volatile_access(long n, volatile Grid a) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the volatile or atomic access at line [[@LINE+3]] must stay in order
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] = 1;
}

// NAME: Name: VolatileOrAtomic
void atomic_access(long n, _Atomic int a[][64]) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the volatile or atomic access at line [[@LINE+3]] must stay in order
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] += 1;
}

double opaque(double);

// NAME: Name: UnknownCall
void unknown_call(long n, Grid a) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the call to 'opaque' at line [[@LINE+3]] {{.*}}__attribute__((pure))
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] = opaque(a[j][i]);
}

// NAME: Name: DataDependentExit
void data_dependent_exit(long n, Grid a, const long *restrict lengths) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the loop's end at line [[@LINE+1]] depends on a value read from 'lengths'
  for (long i = 0; lengths[i] != 0; i++)
    for (long j = 0; j < 50; j++)
      a[j][i] += n;
}

// NAME: Name: LoopUnderDataCondition
void skipped_loop(long n, Grid a, const int *restrict wanted) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the branch at line [[@LINE+2]] skips a loop, {{.*}} read from 'wanted'
  for (long i = 0; i < n; i++)
    if (wanted[i])
      for (long j = 0; j < n; j++)
        a[j][i] += 1;
    else
      a[0][i] *= 3;
}

// NAME: Name: UnknownBase
struct Node {
  struct Node *next;
  double values[64];
};
void linked_list(long n, struct Node *node) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the pointer of the access at line {{.*}} changes within the nest
  for (long i = 0; i < n; i++, node = node->next)
    for (long j = 0; j < n; j++)
      node->values[j] += 1;
}

// NAME: Name: UncheckableAlias
void scatter(long n, double *bins, const double *weights, const long *restrict bin) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the access to 'bins' at line [[@LINE+3]] may overlap 'weights', {{.*}}__restrict
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      bins[bin[j]] += weights[i * n + j];
}

// NAME: Name: OverlappingCopy
void shift_rows(long n, Grid a) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the copy at line [[@LINE+2]] may overlap itself
  for (long i = 0; i < n; i++) {
    memmove(a[i] + 1, a[i], n * sizeof(double));
    for (long j = 0; j < n; j++)
      a[i][j] += 1;
  }
}

// NAME: Name: UnsupportedInstruction
void variable_array(long n, Grid a) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: a variable-length array at line [[@LINE+2]] is allocated within the nest
  for (long i = 0; i < n; i++) {
    double *row = __builtin_alloca(8 * (i + 1));
    for (long j = 0; j <= i; j++)
      row[j] = a[j][i];
    a[0][i] = row[i / 2];
  }
}

// NAME: Name: IrreducibleControl
void jump_into_loop(long n, Grid a) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: a jump at line {{[0-9]+}} enters a loop in its middle
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++)
      a[j][i] += 1;
    long k = 0;
    if (a[0][i] > 0)
      goto middle;
    do {
      a[k][i] *= 3;
    middle:
      a[i][k] += 5;
    } while (++k < n);
  }
}
