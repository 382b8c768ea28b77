// Values that cross statements or leave the region.
//
// RUN: %emit-ir %s | %opt -disable-output -passes='lory-prepare,print<lory-scops>' 2>&1 | FileCheck %s

// CHECK-LABEL: in 'escapes':
// CHECK: Escapes: [[RESULT:Scalar_[a-z_0-9]+]]
// CHECK: MustWrite: [n] -> { Stmt0[] -> [[SUM:Scalar_sum[_0-9]*]][] }
// CHECK: Read: [n] -> { Stmt1[i0, i1] -> [[SUM]][] }
// CHECK: MustWrite: {{.*}} -> [[RESULT]][] }
double escapes(long n, double a[][64]) {
  double sum = 0;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      sum += a[i][j];
  return sum;
}

// CHECK-LABEL: in 'accumulator':
// The sum lives in the element that receives it.
// CHECK-NOT: Scalar_
// CHECK: MustWrite: [n] -> { Stmt0[i0] -> MemRef_y[i0] }
// CHECK: MustWrite: [n] -> { Stmt1[i0, i1] -> MemRef_y[i0] }
void accumulator(long n, double *restrict y, double a[restrict][64]) {
  for (long i = 0; i < n; i++) {
    double sum = 0;
    for (long j = 0; j < n; j++)
      sum += a[j][i];
    y[i] = sum;
  }
}

// CHECK-LABEL: in 'private_norm':
// Each row has a cell of its own, so rows do not depend on each other.
// CHECK: MustWrite: [n] -> { Stmt0[i0] -> [[NORM:Scalar_norm[_0-9]*]][i0] }
// CHECK: MustWrite: [n] -> { Stmt1[i0, i1] -> [[NORM]][i0] }
// CHECK: Read: [n] -> { Stmt2[i0, i1] -> [[NORM]][i0] }
void private_norm(long n, double a[][64]) {
  for (long i = 0; i < n; i++) {
    double norm = 0;
    for (long j = 0; j < n; j++)
      norm += a[i][j];
    for (long j = 0; j < n; j++)
      a[i][j] /= norm;
  }
}
