; Shapes of control flow that clang's own clean-up would not leave.
;
; RUN: %opt -disable-output -lory-process-unprofitable -passes='print<lory-detect>' %s 2>&1 \
; RUN:   | FileCheck %s --check-prefixes=CHECK,RAW
; RUN: %opt -disable-output -lory-process-unprofitable -passes='lory-prepare,print<lory-detect>' %s 2>&1 \
; RUN:   | FileCheck %s --check-prefixes=CHECK,PREPARED

; CHECK-LABEL: 'two_entries'
; RAW-NEXT: Rejected loop [SeveralEntries]
; PREPARED-NEXT: Region {{.*}}---exit
define void @two_entries(ptr %a, i1 %skip) {
entry:
  br i1 %skip, label %other, label %loop
other:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ 1, %other ], [ %next, %loop ]
  %cell = getelementptr inbounds i64, ptr %a, i64 %i
  store i64 %i, ptr %cell
  %next = add nsw i64 %i, 1
  %again = icmp slt i64 %next, 100
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: 'endless'
; CHECK-NEXT: Rejected loop [EndlessLoop]
define void @endless(ptr %a) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  store i64 %i, ptr %a
  %next = add i64 %i, 1
  br label %loop
}

; The exit is never taken.
; CHECK-LABEL: 'unbounded'
; CHECK-NEXT: Rejected loop [{{UnboundedLoop|InfeasibleAssumption}}]
define void @unbounded(ptr %a) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %cell = getelementptr inbounds i64, ptr %a, i64 %i
  store i64 %i, ptr %cell
  %next = add nsw i64 %i, 1
  %again = icmp sgt i64 %next, 0
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

; The subscript wraps on every run.
; CHECK-LABEL: 'always_wraps'
; CHECK-NEXT: Rejected loop [InfeasibleAssumption]: there are no sizes for which Lory can show that no counter or subscript wraps
define void @always_wraps(ptr %a) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %narrow = trunc i64 %i to i8
  %index = sext i8 %narrow to i64
  %cell = getelementptr inbounds i64, ptr %a, i64 %index
  store i64 %i, ptr %cell
  %next = add nsw i64 %i, 1
  %again = icmp slt i64 %next, 1000
  br i1 %again, label %loop, label %exit
exit:
  ret void
}
