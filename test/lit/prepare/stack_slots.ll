; The entry block's allocas get a block of their own, so that no region holds one.
;
; RUN: %opt -S -passes='lory-prepare,verify' %s -o %t.ll
; RUN: FileCheck %s < %t.ll
; RUN: lli %t.ll
; RUN: %opt -S -passes=lory-prepare < %t.ll | FileCheck %s

; CHECK:      entry:
; CHECK-NEXT:   %first = alloca i32
; CHECK-NEXT:   %second = alloca i32
; CHECK-NEXT:   br label %entry.split
; CHECK:      entry.split:
; CHECK-NEXT:   store i32 7, ptr %first
define i32 @main() {
entry:
  %first = alloca i32
  %second = alloca i32
  store i32 7, ptr %first
  store i32 0, ptr %second
  br label %loop
loop:
  %left = load i32, ptr %first
  %fewer = sub i32 %left, 1
  store i32 %fewer, ptr %first
  %done = icmp eq i32 %fewer, 0
  br i1 %done, label %exit, label %loop
exit:
  %status = load i32, ptr %first
  ret i32 %status
}
