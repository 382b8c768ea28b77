; Two calls that differ only in what they promise of their result share one operation, so it promises nothing.
;
; RUN: %forced %opt -passes=lory-codegen -S %s | FileCheck %s
; CHECK: call range(i32 0, 4) i32 @pure(
; CHECK-NOT: call range
; CHECK-COUNT-3: call i32 @pure(

declare i32 @pure(i32) memory(none) nounwind willreturn

define void @kernel(ptr noalias %a, ptr noalias %b) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %in.a = getelementptr inbounds i32, ptr %a, i64 %i
  %in.b = getelementptr inbounds i32, ptr %b, i64 %i
  %x = load i32, ptr %in.a
  %y = load i32, ptr %in.b
  %small = call range(i32 0, 4) i32 @pure(i32 %x)
  %any = call i32 @pure(i32 %y)
  store i32 %small, ptr %in.a
  store i32 %any, ptr %in.b
  %next = add nuw nsw i64 %i, 1
  %more = icmp slt i64 %next, 100
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
