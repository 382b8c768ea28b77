; Each field of a packed pixel gets an access of its own, at the place that the byte order gives it.
;
; RUN: %opt -passes=lory-prepare -data-layout=e -S %s | FileCheck %s --check-prefixes=CHECK,LITTLE
; RUN: %opt -passes=lory-prepare -data-layout=E -S %s | FileCheck %s --check-prefixes=CHECK,BIG

; CHECK-LABEL: @swap(
; CHECK-NOT:   i24
; LITTLE-DAG:  [[HIGH_AT:%[0-9]+]] = getelementptr inbounds i8, ptr %from, i32 2
; BIG-DAG:     [[HIGH_AT:%[0-9]+]] = getelementptr inbounds i8, ptr %from, i32 0
; CHECK-DAG:   [[HIGH:%[0-9]+]] = load i8, ptr [[HIGH_AT]]
; LITTLE-DAG:  [[LOW_TO:%[0-9]+]] = getelementptr inbounds i8, ptr %to, i32 0
; BIG-DAG:     [[LOW_TO:%[0-9]+]] = getelementptr inbounds i8, ptr %to, i32 2
; CHECK-DAG:   store i8 [[HIGH]], ptr [[LOW_TO]]
; CHECK-DAG:   store i16
; CHECK-NOT:   i24
; CHECK:       ret void
define void @swap(ptr %out, ptr %in, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr [3 x i8], ptr %in, i64 %i
  %to = getelementptr [3 x i8], ptr %out, i64 %i
  %pixel = load i24, ptr %from, align 1
  %low = trunc i24 %pixel to i16
  %shifted = lshr i24 %pixel, 16
  %high = trunc i24 %shifted to i8
  %first = zext i8 %high to i24
  %wide = zext i16 %low to i24
  %second = shl i24 %wide, 8
  %swapped = or i24 %second, %first
  store i24 %swapped, ptr %to, align 1
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; A shift by half a byte cuts out no field, and a store with a gap would lose its zeros.
; CHECK-LABEL: @whole(
; CHECK: load i24
; CHECK: store i24
define void @whole(ptr %at, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %pixel = load i24, ptr %at, align 1
  %shifted = lshr i24 %pixel, 4
  %part = trunc i24 %shifted to i8
  %wide = zext i8 %part to i24
  %top = shl i24 %wide, 16
  %ends = or i24 %top, %wide
  store i24 %ends, ptr %at, align 1
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
