// Iteration domains, from loop bounds and affine branches.
//
// RUN: %emit-ir %s | %opt -disable-output -passes='lory-prepare,print<lory-scops>' 2>&1 | FileCheck %s

typedef long Grid[64][64];

// CHECK-LABEL: in 'rectangle':
// CHECK: Domain: [n, m] -> { Stmt0[i0, i1] : 0 <= i0 < n and 0 <= i1 < m }
void rectangle(long n, long m, Grid a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < m; j++)
      a[i][j] = 1;
}

// CHECK-LABEL: in 'triangle':
// CHECK: Domain: [n] -> { Stmt0[i0, i1] : i0 < n and 0 <= i1 <= i0 }
void triangle(long n, Grid a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j <= i; j++)
      a[i][j] = 1;
}

// CHECK-LABEL: in 'descending':
// CHECK: Domain: [n] -> { Stmt0[i0, i1] : 0 <= i0 < n and -40 <= i1 < 0 }
// CHECK: MustWrite: {{.*}} -> MemRef_a[i0, -i1] }
void descending(long n, Grid a) {
  for (long i = 0; i < n; i++)
    for (long j = 40; j > 0; j--)
      a[i][j] = 1;
}

// CHECK-LABEL: in 'strided':
// CHECK: Domain: [n] -> { Stmt0[i0, i1] : 0 <= i0 < n and 0 <= i1 <= 19 }
// CHECK: MustWrite: {{.*}} -> MemRef_a[i0, 3i1] }
void strided(long n, Grid a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < 60; j += 3)
      a[i][j] = 1;
}

// CHECK-LABEL: in 'banded':
// CHECK: Domain: [n] -> { Stmt0[i0, i1] : 0 <= i0 < n and 0 <= i1 <= 49 and i1 <= 4 + i0 }
void banded(long n, Grid a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < (i + 5 < 50 ? i + 5 : 50); j++)
      a[i][j] = 1;
}

// CHECK-LABEL: in 'checkerboard':
// CHECK: Domain: [n] -> { Stmt0[i0, i1] : (i0 + i1) mod 2 = 0 and 0 <= i0 < n and 0 <= i1 <= 49 }
void checkerboard(long n, Grid a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < 50; j++)
      if ((i + j) % 2 == 0)
        a[i][j] = 1;
}

// CHECK-LABEL: in 'two_statements':
// CHECK: Domain: [n] -> { Stmt0[i0] : 0 <= i0 < n }
// CHECK-NEXT: Schedule: [n] -> { Stmt0[i0] -> [0, i0, 0, 0, 0] }
// CHECK: Domain: [n] -> { Stmt1[i0, i1] : 0 <= i0 < n and 0 <= i1 <= 49 }
// CHECK-NEXT: Schedule: [n] -> { Stmt1[i0, i1] -> [0, i0, 1, i1, 0] }
void two_statements(long n, long a[restrict][64], long b[restrict]) {
  for (long i = 0; i < n; i++) {
    b[i] = 2;
    for (long j = 0; j < 50; j++)
      a[i][j] = 1;
  }
}
