; The address of a thread-local array is taken within the nest. The calling thread computes it, from the variable itself.
;
; RUN: %threaded %opt -passes=lory -S %s | FileCheck %s
; CHECK: call {{.*}}@llvm.threadlocal.address.p0(ptr {{.*}}@table)
; CHECK: @GOMP_parallel
target triple = "x86_64-unknown-linux-gnu"

@table = thread_local global [512 x [512 x double]] zeroinitializer

define void @kernel() {
entry:
  br label %outer
outer:
  %j = phi i64 [ 0, %entry ], [ %j.next, %latch ]
  br label %inner
inner:
  %i = phi i64 [ 0, %outer ], [ %i.next, %inner ]
  %base = call ptr @llvm.threadlocal.address.p0(ptr @table)
  %cell = getelementptr [512 x double], ptr %base, i64 %i, i64 %j
  %x = load double, ptr %cell
  %y = fadd double %x, 1.0
  store double %y, ptr %cell
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, 512
  br i1 %more, label %inner, label %latch
latch:
  %j.next = add i64 %j, 1
  %again = icmp ult i64 %j.next, 512
  br i1 %again, label %outer, label %exit
exit:
  ret void
}
