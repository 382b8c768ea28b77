// RUN: %emit-ir %s > %t.ll
// RUN: %opt -passes='print<lory-scops>' -disable-output -lory-analyze-read-only-scalars %t.ll 2>&1 | FileCheck %s
// RUN: %opt -passes='print<lory-scops>' -disable-output %t.ll 2>&1 | FileCheck %s --check-prefix=HIDDEN

// CHECK: Read: {{.*}} -> Scalar_alpha[] }
// HIDDEN: MustWrite
// HIDDEN-NOT: Scalar_alpha
void scale(long n, double alpha, double *a) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i * n + j] *= alpha;
}
