// Past the run-time check the arrays are known to be apart, and LLVM is told so.
//
// RUN: %emit-ir -fno-strict-aliasing %s | %opt -S -passes=lory -lory-process-unprofitable -lory-reschedule=false | FileCheck %s
//
// The fallback, which comes first, must claim nothing.
// CHECK-NOT: !alias.scope
// CHECK: define internal {{.*}} @kernel.lory(
// CHECK: load float, {{.*}} !alias.scope [[FROM:![0-9]+]], !noalias [[NOT_FROM:![0-9]+]]
// CHECK: store double {{.*}} !alias.scope [[TO:![0-9]+]], !noalias [[NOT_TO:![0-9]+]]
// CHECK-DAG: [[FROM]] = !{[[FROM_SCOPE:![0-9]+]]}
// CHECK-DAG: [[TO]] = !{[[TO_SCOPE:![0-9]+]]}
// CHECK-DAG: [[NOT_FROM]] = !{{.*}}[[TO_SCOPE]]{{[,}]}}
// CHECK-DAG: [[NOT_TO]] = !{{.*}}[[FROM_SCOPE]]{{[,}]}}
//
// The loop vectorizer takes the new loops up.
// RUN: %forced %clang -O2 -fno-strict-aliasing -fno-discard-value-names -S -emit-llvm %s -o - \
// RUN:   -mllvm -lory-reschedule=false | FileCheck %s --check-prefix=VECTOR
// VECTOR: store <{{[0-9]+}} x double> {{.*}} !llvm.access.group

void kernel(long n, double to[][1024], float from[][1024]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      to[i][j] = from[i][j];
}
