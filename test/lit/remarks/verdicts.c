// One verdict for each source nest, however many copies of it LLVM has made.
//
// DEFINE: %{remarks} = %clang -c %s -o %t.o -Rpass=lory -Rpass-missed=lory -fno-caret-diagnostics
// RUN: %{remarks} -O2 2>&1 | FileCheck %s --implicit-check-not=remark:
// RUN: %{remarks} -O3 -g -foptimization-record-passes=lory -foptimization-record-file=%t.yaml 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=remark:
// RUN: FileCheck %s --check-prefix=RECORD < %t.yaml

// RECORD: --- !Passed
// RECORD-NEXT: Pass: lory
// RECORD-NEXT: Name: Optimized
// RECORD: Line: [[@LINE+4]]
// RECORD: Function: product
void product(long n, double c[n][n], double a[n][n], double b[n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}tiled {{[0-9]+x[0-9]+}}, {{.*}}vectorized {{[0-9]+}} wide [-Rpass=lory]
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

void unswitched(long n, long m, int negate, double a[n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}interchanged{{.*}} [-Rpass=lory]
  for (long i = 0; i < n; i++)
    for (long j = 0; j < m; j++)
      if (negate)
        a[j][i] = -a[j][i];
      else
        a[j][i] += 1;
}

// RECORD: Name: NoGain
void already_best(long n, double a[n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the best order {{.*}}short of 1.4x
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] += 1;
}

void opaque(void);

void inside_a_rejected_loop(long n, double a[n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the call to 'opaque' at line [[@LINE+6]]
  for (long t = 0; t < n; t++) {
    // CHECK: :[[@LINE+1]]:5: remark: {{.*}}interchanged{{.*}} [-Rpass=lory]
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        a[j][i] += 1;
    opaque();
  }
}
