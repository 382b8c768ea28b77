// Asking for remarks or a report does not change the object file, though Lory then reads functions that it
// would otherwise skip: those without a nest, and those that an option excludes.
//
// DEFINE: %{compile} = %clang -O2 -g -c %s -mllvm -lory-ignore-func=excluded
// RUN: %{compile} -o %t.o
// RUN: %{compile} -o %t.remarks.o -Rpass=lory -Rpass-missed=lory -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: cmp %t.o %t.remarks.o
// RUN: %{compile} -o %t.report.o -mllvm -lory-report=%t.json
// RUN: cmp %t.o %t.report.o
//
// The same holds right after the pass, before LLVM could undo a preparation.
// RUN: %emit-ir %s > %t.ll
// DEFINE: %{pass} = %opt -S -passes=lory -lory-ignore-func=excluded %t.ll
// RUN: %{pass} -o %t.quiet.ll
// RUN: %{pass} -pass-remarks-analysis=lory | diff - %t.quiet.ll
void use(double *);

void single(long n, double *a) {
  double local[64];
  use(local);
  // CHECK: :[[@LINE+1]]:{{.*}}not optimized
  for (long i = 0; i < n; i++)
    a[i] += local[0];
}

void clears_rows(long n, long m, double a[n][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}}not optimized
  for (long i = 0; i < n; i++)
    __builtin_memset(a[i], 0, 8 * m);
}

void excluded(long n, double a[n][n]) {
  double local[64];
  use(local);
  // CHECK: :[[@LINE+1]]:{{.*}}not optimized
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i][j] += local[j % 64];
}

void nest(long n, double a[n][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}}interchanged
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i][j] *= 2;
}
