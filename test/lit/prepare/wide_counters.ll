; A counter's start gets its sign back only where nothing uses the high bits.
;
; RUN: %opt -passes=lory-prepare -S %s | FileCheck %s

; CHECK-LABEL: @low_bits(
; CHECK:       sext i32 %first to i64
; CHECK:       %next = add i64 %u, 1
define void @low_bits(ptr %to, i32 %r) {
entry:
  %first = sub i32 0, %r
  %start = zext i32 %first to i64
  br label %loop
loop:
  %u = phi i64 [ %start, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %u, 1
  %narrow = trunc i64 %next to i32
  store i32 %narrow, ptr %to
  %ends = icmp eq i32 %narrow, %r
  br i1 %ends, label %exit, label %loop
exit:
  ret void
}

; CHECK-LABEL: @all_bits(
; CHECK:       zext i32 %first to i64
; CHECK:       %next = add nuw nsw i64 %u, 1
define void @all_bits(ptr %to, i32 %r) {
entry:
  %first = sub i32 0, %r
  %start = zext i32 %first to i64
  br label %loop
loop:
  %u = phi i64 [ %start, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %u, 1
  %narrow = trunc i64 %next to i32
  store i64 %next, ptr %to
  %ends = icmp eq i32 %narrow, %r
  br i1 %ends, label %exit, label %loop
exit:
  ret void
}
