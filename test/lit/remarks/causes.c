// A remark names the cause that the author wrote, and not what LLVM has made of it.
//
// RUN: %clang -O2 -g -c %s -o %t.o -Rpass-missed=lory -fno-caret-diagnostics -mllvm -lory-versions=false -mllvm -lory-vectorize-bodies=false \
// RUN:   -foptimization-record-passes=lory -foptimization-record-file=%t.yaml 2>&1 | FileCheck %s
// RUN: FileCheck %s --check-prefix=NAME < %t.yaml
typedef double Grid[64][64];

// LLVM puts a branch before the inner loop.
// NAME: Name: DataDependentExit
void ragged(long n, Grid a, const int *first) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the loop's end at line [[@LINE+2]] depends on a value read from 'first' [
  for (long i = 0; i < n; i++)
    for (int j = first[i]; j < first[i + 1]; j++)
      a[i][j] += 1;
}

// NAME: Name: RunTimeStep
void stepping(long n, long step, Grid a) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the loop at line [[@LINE+2]] steps by 'step', which is only known at run time
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j += step)
      a[j][i] += 1;
}

// NAME: Name: DataDependentExit
void doubling(long n, Grid a) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: {{.*}} depends on 'j', a variable that Lory does not recognize as a counter
  for (long i = 0; i < n; i++)
    for (long j = 1; j < n; j *= 2)
      a[j][i] += 1;
}

// NAME: Name: UncheckableAlias
void wrapping(long n, Grid a, Grid b) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the access to 'b' {{.*}} the remainder of a division by 'n'; declare
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] = b[i][(i + j) % n] + b[i][j];
}

// NAME: Name: DataDependentExit
void overwritten_size(const int *size, int *counts, const long *bin) {
  // CHECK: :[[@LINE+2]]:3: remark: not optimized: {{.*}} a value read from 'size{{.*}}', which the access to 'counts'
  // CHECK-SAME: at line [[@LINE+3]] may change; copy it to a local variable before the nest
  for (int i = 0; i < 50; i++)
    for (int j = 0; j < *size; j++)
      counts[bin[j]] += i;
}

// The source has no break: LLVM sends the two halves of the test straight to the two sides of the `if`.
// NAME: Name: DataDependentExit
void searching(long n, Grid a, const int *restrict keys) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the loop's end at line [[@LINE+3]] depends on a value read from 'keys' [
  for (long i = 0; i < n; i++) {
    long j = 0;
    while (j < 64 && keys[j] != i)
      j++;
    if (j == 64)
      a[0][i] = 1;
    else
      a[i][1] *= 3;
  }
}

// NAME: Name: SeveralExits
void breaking(long n, long m, Grid a) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the loop at line [[@LINE+2]] is also left at line [[@LINE+4]], towards
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      a[j][i] += 1;
      if (j == m) {
        a[0][i] = 1;
        break;
      }
      a[i][j] *= 3;
    }
}

// NAME: Name: EndlessLoop
void endless(long n, Grid a) {
  // CHECK: remark: not optimized: the loop {{.*}}never ends, except by an error [
  for (;;)
    for (long j = 0; j < 50; j++)
      a[j][n] += 1;
}
