; A phi that carries an array element along its loop is that element, even where its first value was loaded before the
; region. Otherwise it is a scalar, which would keep the loops in their order.
;
; RUN: %opt -passes='print<lory-scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: in 'element':
; CHECK-NOT: scalar
; CHECK-LABEL: in 'other_element':
; CHECK: scalar
; CHECK-LABEL: in 'overwritten':
; CHECK: scalar
; CHECK-LABEL: in 'outside_extents':
; CHECK: scalar
; CHECK-LABEL: in 'never_written':
; CHECK-NOT: scalar

; The phi is a[x].
define void @element(ptr noalias %a, ptr noalias %out) {
entry:
  %start = getelementptr double, ptr %a, i64 0
  %first = load double, ptr %start
  br label %outer
outer:
  %x = phi i64 [ 0, %entry ], [ %x.next, %latch ]
  %left = phi double [ %first, %entry ], [ %right, %latch ]
  %x.next = add nuw nsw i64 %x, 1
  %right.at = getelementptr double, ptr %a, i64 %x.next
  %right = load double, ptr %right.at
  br label %inner
inner:
  %y = phi i64 [ 0, %outer ], [ %y.next, %inner ]
  %y.next = add nuw nsw i64 %y, 1
  %factor.at = getelementptr double, ptr %a, i64 %y
  %factor = load double, ptr %factor.at
  %difference = fsub double %right, %left
  %ratio = fdiv double %difference, %factor
  %to = getelementptr [500 x double], ptr %out, i64 %y, i64 %x
  store double %ratio, ptr %to
  %inner.done = icmp eq i64 %y.next, 500
  br i1 %inner.done, label %latch, label %inner
latch:
  %done = icmp eq i64 %x.next, 500
  br i1 %done, label %exit, label %outer
exit:
  ret void
}

; It starts from a[7].
define void @other_element(ptr noalias %a, ptr noalias %out) {
entry:
  %start = getelementptr double, ptr %a, i64 7
  %first = load double, ptr %start
  br label %outer
outer:
  %x = phi i64 [ 0, %entry ], [ %x.next, %latch ]
  %left = phi double [ %first, %entry ], [ %right, %latch ]
  %x.next = add nuw nsw i64 %x, 1
  %right.at = getelementptr double, ptr %a, i64 %x.next
  %right = load double, ptr %right.at
  br label %inner
inner:
  %y = phi i64 [ 0, %outer ], [ %y.next, %inner ]
  %y.next = add nuw nsw i64 %y, 1
  %factor.at = getelementptr double, ptr %a, i64 %y
  %factor = load double, ptr %factor.at
  %difference = fsub double %right, %left
  %ratio = fdiv double %difference, %factor
  %to = getelementptr [500 x double], ptr %out, i64 %y, i64 %x
  store double %ratio, ptr %to
  %inner.done = icmp eq i64 %y.next, 500
  br i1 %inner.done, label %latch, label %inner
latch:
  %done = icmp eq i64 %x.next, 500
  br i1 %done, label %exit, label %outer
exit:
  ret void
}

; a[0] no longer holds its first value.
define void @overwritten(ptr noalias %a, ptr noalias %out) {
entry:
  %start = getelementptr double, ptr %a, i64 0
  %first = load double, ptr %start
  store double 1.0, ptr %start
  br label %outer
outer:
  %x = phi i64 [ 0, %entry ], [ %x.next, %latch ]
  %left = phi double [ %first, %entry ], [ %right, %latch ]
  %x.next = add nuw nsw i64 %x, 1
  %right.at = getelementptr double, ptr %a, i64 %x.next
  %right = load double, ptr %right.at
  br label %inner
inner:
  %y = phi i64 [ 0, %outer ], [ %y.next, %inner ]
  %y.next = add nuw nsw i64 %y, 1
  %factor.at = getelementptr double, ptr %a, i64 %y
  %factor = load double, ptr %factor.at
  %difference = fsub double %right, %left
  %ratio = fdiv double %difference, %factor
  %to = getelementptr [500 x double], ptr %out, i64 %y, i64 %x
  store double %ratio, ptr %to
  %inner.done = icmp eq i64 %y.next, 500
  br i1 %inner.done, label %latch, label %inner
latch:
  %done = icmp eq i64 %x.next, 500
  br i1 %done, label %exit, label %outer
exit:
  ret void
}

; The region does not touch a[0], so no alias check would cover it.
define void @outside_extents(ptr %a, ptr %out) {
entry:
  %start = getelementptr double, ptr %a, i64 0
  %first = load double, ptr %start
  br label %outer
outer:
  %x = phi i64 [ 0, %entry ], [ %x.next, %latch ]
  %left = phi double [ %first, %entry ], [ %right, %latch ]
  %x.next = add nuw nsw i64 %x, 1
  %right.at = getelementptr double, ptr %a, i64 %x.next
  %right = load double, ptr %right.at
  br label %inner
inner:
  %y = phi i64 [ 0, %outer ], [ %y.next, %inner ]
  %y.next = add nuw nsw i64 %y, 1
  %factor.at = getelementptr double, ptr %a, i64 %y.next
  %factor = load double, ptr %factor.at
  %difference = fsub double %right, %left
  %ratio = fdiv double %difference, %factor
  %to = getelementptr [500 x double], ptr %out, i64 %y, i64 %x
  store double %ratio, ptr %to
  %inner.done = icmp eq i64 %y.next, 500
  br i1 %inner.done, label %latch, label %inner
latch:
  %done = icmp eq i64 %x.next, 500
  br i1 %done, label %exit, label %outer
exit:
  ret void
}

; The same, where nothing can write a[0].
define void @never_written(ptr noalias %a, ptr noalias %out) {
entry:
  %start = getelementptr double, ptr %a, i64 0
  %first = load double, ptr %start
  br label %outer
outer:
  %x = phi i64 [ 0, %entry ], [ %x.next, %latch ]
  %left = phi double [ %first, %entry ], [ %right, %latch ]
  %x.next = add nuw nsw i64 %x, 1
  %right.at = getelementptr double, ptr %a, i64 %x.next
  %right = load double, ptr %right.at
  br label %inner
inner:
  %y = phi i64 [ 0, %outer ], [ %y.next, %inner ]
  %y.next = add nuw nsw i64 %y, 1
  %factor.at = getelementptr double, ptr %a, i64 %y.next
  %factor = load double, ptr %factor.at
  %difference = fsub double %right, %left
  %ratio = fdiv double %difference, %factor
  %to = getelementptr [500 x double], ptr %out, i64 %y, i64 %x
  store double %ratio, ptr %to
  %inner.done = icmp eq i64 %y.next, 500
  br i1 %inner.done, label %latch, label %inner
latch:
  %done = icmp eq i64 %x.next, 500
  br i1 %done, label %exit, label %outer
exit:
  ret void
}
