; An empty stack scope is erased even if a dead block restores it too.
;
; RUN: %opt -passes=lory-prepare,verify -S %s 2>&1 | FileCheck %s --implicit-check-not=warning
; CHECK-LABEL: define void @scope
; CHECK-NOT: @llvm.stacksave
; CHECK: ret void

define void @scope(ptr %a, i64 %n) {
entry:
  br label %rows
rows:
  %i = phi i64 [ 0, %entry ], [ %i.next, %row.end ]
  %saved = call ptr @llvm.stacksave.p0()
  br label %columns
columns:
  %j = phi i64 [ 0, %rows ], [ %j.next, %columns ]
  %cell = getelementptr [64 x i64], ptr %a, i64 %j, i64 %i
  store i64 %j, ptr %cell
  %j.next = add nuw nsw i64 %j, 1
  %more = icmp slt i64 %j.next, %n
  br i1 %more, label %columns, label %row.end
row.end:
  call void @llvm.stackrestore.p0(ptr %saved)
  %i.next = add nuw nsw i64 %i, 1
  %again = icmp slt i64 %i.next, 64
  br i1 %again, label %rows, label %exit
exit:
  ret void
dead:
  call void @llvm.stackrestore.p0(ptr %saved)
  unreachable
}
