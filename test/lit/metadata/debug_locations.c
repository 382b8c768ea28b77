// Each statement of the new loops keeps its source line, and the debug information stays valid.
//
// RUN: %emit-ir -g %s | %opt -S -passes=lory -lory-process-unprofitable -lory-reschedule=false | FileCheck %s
// RUN: %stressed %clang -O2 -g -c %s -o %t.o
// RUN: llvm-dwarfdump --verify %t.o
//
// CHECK: define internal {{.*}} @kernel.lory(
// CHECK: store double {{.*}} !dbg [[FIRST:![0-9]+]]
// CHECK: store float {{.*}} !dbg [[SECOND:![0-9]+]]

void kernel(long n, double a[][1024], float b[][1024]) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++)
      // CHECK-DAG: [[FIRST]] = !DILocation(line: [[@LINE+1]],
      a[i][j] += 1;
    for (long j = 0; j < n; j++)
      // CHECK-DAG: [[SECOND]] = !DILocation(line: [[@LINE+1]],
      b[i][j] *= 3;
  }
}
