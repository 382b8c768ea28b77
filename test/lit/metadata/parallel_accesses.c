// Only a loop that carries no dependence is declared parallel.
//
// DEFINE: %{generate} = %opt -S -passes=lory -lory-process-unprofitable -lory-reschedule=false
// RUN: %emit-ir %s '-DSTATEMENT=a[i + 1][j] = a[i][j] * 3' | %{generate} | FileCheck %s
// CHECK: store i64 {{.*}} !llvm.access.group [[GROUP:![0-9]+]]
// CHECK: !{!"llvm.loop.parallel_accesses", [[GROUP]]}
//
// RUN: %emit-ir %s '-DSTATEMENT=a[i][j + 2] = a[i][j] * a[i + 1][j]' | %{generate} \
// RUN:   | FileCheck %s --check-prefix=CARRIED --implicit-check-not=llvm.loop.parallel_accesses
// The updates of a reduction may be reordered, but must not run at once.
// RUN: %emit-ir %s '-DSTATEMENT=a[0][j / 2] += a[i + 1][j]' | %{generate} \
// RUN:   | FileCheck %s --check-prefix=CARRIED --implicit-check-not=llvm.loop.parallel_accesses
// CARRIED: !"lory.done"

void kernel(long n, long a[][1024]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      STATEMENT;
}
