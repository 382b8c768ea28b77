// Arrays, and the cells that each statement reads and writes.
//
// RUN: %emit-ir %s | %opt -disable-output -passes='lory-prepare,print<lory-scops>' 2>&1 | FileCheck %s
// RUN: %clang -O2 -fno-discard-value-names -c %s -o %t.o -mllvm -lory-print-scops 2>&1 | FileCheck %s

#define NEST                   \
  for (long i = 0; i < n; i++) \
    for (long j = 0; j < n; j++)

// CHECK-LABEL: in 'one_dimension':
// CHECK: Read: [n] -> { Stmt0[i0, i1] -> MemRef_b[1 + 2i1] }
// CHECK-NEXT: MustWrite: [n] -> { Stmt0[i0, i1] -> MemRef_a[i0 + i1] }
void one_dimension(long n, int *restrict a, const int *restrict b) { NEST a[i + j] = b[2 * j + 1]; }

// CHECK-LABEL: in 'fixed_sizes':
// CHECK-DAG: MemRef_a: at a, byte strides (256, 4)
// CHECK-DAG: MemRef_b: at b, byte strides (400, 4)
// CHECK: Read: [n] -> { Stmt0[i0, i1] -> MemRef_b[1 + i1, i0] }
// CHECK-NEXT: MustWrite: [n] -> { Stmt0[i0, i1] -> MemRef_a[i0, i1] }
void fixed_sizes(long n, float a[restrict][64], float b[restrict][100]) { NEST a[i][j] = b[j + 1][i]; }

// CHECK-LABEL: in 'flat':
// CHECK: subscripts stay within their rows: ld >= n
// CHECK: MemRef_a: at a, byte strides (8 * ld, 8)
// CHECK: MustWrite: [n] -> { Stmt0[i0, i1] -> MemRef_a[i0, i1] }
void flat(long n, long ld, double *a) { NEST a[i * ld + j] = 1; }

// CHECK-LABEL: in 'conditional':
// CHECK: MayWrite: [n] -> { Stmt0[i0, i1] -> MemRef_a[i0, i1] }
void conditional(long n, int a[restrict][64], int b[restrict][64]) {
  NEST if (b[i][j]) a[i][j] = 1;
}

// CHECK-LABEL: in 'indirect':
// CHECK: MayWrite: [n] -> { Stmt0[i0, i1] -> MemRef_a[o0] }
void indirect(long n, int *restrict a, long b[restrict][64]) { NEST a[b[i][j]] = 1; }

// CHECK-LABEL: in 'row_pointers':
// CHECK: arrays do not overlap: rows_apart([[ROWS:[A-Za-z_0-9]+]])
// CHECK: [[ROWS]]: rows from a, byte strides (8)
// CHECK: MustWrite: [n] -> { Stmt0[i0, i1] -> [[ROWS]][i0, i1] }
void row_pointers(long n, double **a) { NEST a[i][j] = 1; }
