; New code that allocates takes from the function, its callers and their calls the attributes that deny it.
;
; RUN: %opt -S -passes=lory -lory-codegen-verify %s | FileCheck %s
; CHECK: define void @outer({{.*}}) [[WEAK:#[0-9]+]]
; CHECK-NEXT: call void @inner({{.*}}) [[WEAK]]
; CHECK: define void @inner({{.*}}) [[WEAK]]
; CHECK: define void @unrelated() [[STRONG:#[0-9]+]]
; CHECK: define void @kernel({{.*}}) [[WEAK]]
;
; The outlined function keeps what was known of the pointers.
; CHECK: define internal {{.*}} @kernel.lory({{.*}}ptr noalias align 64 %c
; CHECK: call ptr @malloc
; CHECK-DAG: attributes [[WEAK]] = { nounwind }
; CHECK-DAG: attributes [[STRONG]] = { nofree nosync nounwind memory(argmem: readwrite) }
target triple = "x86_64-unknown-linux-gnu"

define void @outer(ptr %c, ptr %a) #0 {
  call void @inner(ptr %c, ptr %a) #0
  ret void
}

define void @inner(ptr %c, ptr %a) #0 {
  call void @kernel(ptr %c, ptr %a)
  ret void
}

define void @unrelated() #0 {
  ret void
}

define void @kernel(ptr noalias align 64 %c, ptr noalias %a) #0 {
entry:
  br label %rows

rows:
  %i = phi i64 [ 0, %entry ], [ %i.next, %rows.end ]
  br label %columns

columns:
  %j = phi i64 [ 0, %rows ], [ %j.next, %columns.end ]
  %result = getelementptr inbounds [500 x double], ptr %c, i64 %i, i64 %j
  br label %terms

terms:
  %k = phi i64 [ 0, %columns ], [ %k.next, %terms ]
  %left.at = getelementptr inbounds [500 x double], ptr %a, i64 %i, i64 %k
  %right.at = getelementptr inbounds [500 x double], ptr %a, i64 %k, i64 %j
  %left = load double, ptr %left.at
  %right = load double, ptr %right.at
  %old = load double, ptr %result
  %product = fmul double %left, %right
  %new = fadd double %old, %product
  store double %new, ptr %result
  %k.next = add nuw nsw i64 %k, 1
  %k.more = icmp ult i64 %k.next, 500
  br i1 %k.more, label %terms, label %columns.end

columns.end:
  %j.next = add nuw nsw i64 %j, 1
  %j.more = icmp ult i64 %j.next, 500
  br i1 %j.more, label %columns, label %rows.end

rows.end:
  %i.next = add nuw nsw i64 %i, 1
  %i.more = icmp ult i64 %i.next, 500
  br i1 %i.more, label %rows, label %exit

exit:
  ret void
}

attributes #0 = { nofree nosync nounwind memory(argmem: readwrite) }
