; RUN: %opt -S -passes='lory-prepare<demote-phis>,verify' %s -o %t.ll
; RUN: FileCheck %s < %t.ll
; RUN: lli %t.ll
; RUN: %opt -S -passes=lory-prepare %s | FileCheck %s --check-prefix=PLAIN --implicit-check-not=alloca

; Two phis that swap, one of them used after the loop, around a counter and a pointer that advance.
; CHECK-LABEL: @fibonacci
; CHECK:      entry:
; CHECK-NEXT:   alloca i64
; CHECK-NEXT:   alloca i64
; CHECK-NEXT:   br label %entry.split
; CHECK:      loop:
; CHECK-NEXT:   %i = phi
; CHECK-NEXT:   %cell = phi
; CHECK-NEXT:   load i64
; CHECK-NEXT:   load i64
; PLAIN-LABEL: @fibonacci
; PLAIN-COUNT-4: = phi
define i64 @fibonacci(i64 %n, ptr %out) {
entry:
  br label %loop
loop:
  %a = phi i64 [ 0, %entry ], [ %b, %loop ]
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %b = phi i64 [ 1, %entry ], [ %sum, %loop ]
  %cell = phi ptr [ %out, %entry ], [ %cell.next, %loop ]
  %sum = add i64 %a, %b
  store i64 %a, ptr %cell
  %cell.next = getelementptr i64, ptr %cell, i64 1
  %i.next = add i64 %i, 1
  %again = icmp slt i64 %i.next, %n
  br i1 %again, label %loop, label %exit
exit:
  ret i64 %a
}

; CHECK-LABEL: @invokes
; CHECK:      join:
; CHECK-NEXT:   %result = phi i64 [ %value, %call ], [ 7, %entry{{.*}} ]
; CHECK:      pad:
; CHECK-NEXT:   %where = phi
; CHECK-NEXT:   landingpad
; CHECK:      exit:
; CHECK-NEXT:   load i64
; CHECK-NEXT:   ret i64
define i64 @invokes(i1 %calls, ptr %out) personality ptr @personality {
entry:
  br i1 %calls, label %call, label %join
call:
  %value = invoke i64 @fibonacci(i64 5, ptr %out) to label %join unwind label %pad
join:
  %result = phi i64 [ %value, %call ], [ 7, %entry ]
  invoke i64 @fibonacci(i64 1, ptr %out) to label %returned unwind label %pad
returned:
  br label %exit
pad:
  %where = phi i64 [ 1, %call ], [ 2, %join ]
  landingpad { ptr, i32 } cleanup
  br label %exit
exit:
  %either = phi i64 [ %result, %returned ], [ %where, %pad ]
  ret i64 %either
}

define i32 @personality() {
  ret i32 0
}

; The entry block's slots get a block of their own, with or without the parameter.
; CHECK-LABEL: @main
; CHECK-NEXT: entry:
; CHECK-NEXT:   %out = alloca
; CHECK-NEXT:   br label %entry.split
; PLAIN-LABEL: @main
; PLAIN-NEXT: entry:
; PLAIN-NEXT:   %out = alloca
; PLAIN-NEXT:   br label %entry.split
define i32 @main() {
entry:
  %out = alloca [11 x i64]
  %tenth = call i64 @fibonacci(i64 11, ptr %out)
  %fourth = call i64 @invokes(i1 true, ptr %out)
  %sum = add i64 %tenth, %fourth
  %is.wrong = icmp ne i64 %sum, 58
  %status = zext i1 %is.wrong to i32
  ret i32 %status
}
