// Regions are as large as they can be.
//
// RUN: %emit-ir %s | %opt -disable-output -passes='lory-prepare,print<lory-detect>' 2>&1 | FileCheck %s
// RUN: %clang -O2 -fno-discard-value-names -c %s -o %t.o -mllvm -lory-print-detect 2>&1 | FileCheck %s

#define NEST(statement)          \
  for (long i = 0; i < n; i++)   \
    for (long j = 0; j < n; j++) \
      statement

void opaque(void);

// CHECK-LABEL: Regions of 'adjacent':
// CHECK-NEXT: Region {{.*}}---
// CHECK-NOT: {{Region |Rejected}}
void adjacent(long n, double a[][64], double b[][64]) {
  NEST(a[i][j] += 1);
  NEST(b[i][j] += a[j][i]);
}

// CHECK-LABEL: Regions of 'split_by_call':
// CHECK-COUNT-2: Region {{.*}}---
// CHECK-NOT: {{Region |Rejected}}
void split_by_call(long n, double a[][64], double b[][64]) {
  NEST(a[i][j] += 1);
  opaque();
  NEST(b[i][j] += a[j][i]);
}

// CHECK-LABEL: Regions of 'inside_rejected':
// CHECK-NEXT: Region {{.*}}---
// CHECK-NEXT: Rejected {{.*}} [UnknownCall]
// CHECK-NOT: {{Region |Rejected}}
void inside_rejected(long n, double a[][64]) {
  for (long t = 0; t < n; t++) {
    NEST(a[i][j] += 1);
    opaque();
  }
}
