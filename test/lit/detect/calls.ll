; What a call does follows from its attributes, its ABI and TargetLibraryInfo, and not from its name alone.
;
; RUN: %opt -passes='print<lory-detect>' -disable-output %s 2>&1 | FileCheck %s
target triple = "x86_64-unknown-linux-gnu"

declare { double, double } @__muldc3(double, double, double, double) nounwind
declare void @__divdc3(ptr sret({ double, double }), double, double, double, double) nounwind
declare void @mix(ptr addrspace(1)) nounwind willreturn memory(argmem: readwrite)

@calls = global i32 0
define <2 x float> @__mulsc3(float %a, float %b, float %c, float %d) nounwind {
  store volatile i32 1, ptr @calls
  ret <2 x float> zeroinitializer
}

; CHECK-LABEL: Regions of 'helper'
; CHECK-NEXT: Region
define void @helper(ptr noalias %a) {
entry:
  br label %outer
outer:
  %j = phi i64 [ 0, %entry ], [ %j.next, %latch ]
  br label %inner
inner:
  %i = phi i64 [ 0, %outer ], [ %i.next, %inner ]
  %cell = getelementptr [64 x double], ptr %a, i64 %i, i64 %j
  %x = load double, ptr %cell
  %pair = call { double, double } @__muldc3(double %x, double %x, double %x, double %x)
  %y = extractvalue { double, double } %pair, 0
  store double %y, ptr %cell
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, 64
  br i1 %more, label %inner, label %latch
latch:
  %j.next = add i64 %j, 1
  %again = icmp ult i64 %j.next, 64
  br i1 %again, label %outer, label %exit
exit:
  ret void
}

; CHECK-LABEL: Regions of 'helper_through_sret'
; CHECK-NEXT: Rejected outer [UnknownCall]
define void @helper_through_sret(ptr noalias %a, ptr noalias %result) {
entry:
  br label %outer
outer:
  %j = phi i64 [ 0, %entry ], [ %j.next, %latch ]
  br label %inner
inner:
  %i = phi i64 [ 0, %outer ], [ %i.next, %inner ]
  %cell = getelementptr [64 x double], ptr %a, i64 %i, i64 %j
  %x = load double, ptr %cell
  call void @__divdc3(ptr sret({ double, double }) %result, double %x, double %x, double %x, double %x)
  %y = load double, ptr %result
  store double %y, ptr %cell
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, 64
  br i1 %more, label %inner, label %latch
latch:
  %j.next = add i64 %j, 1
  %again = icmp ult i64 %j.next, 64
  br i1 %again, label %outer, label %exit
exit:
  ret void
}

; CHECK-LABEL: Regions of 'defined_here'
; CHECK-NEXT: Rejected outer [UnknownCall]
define void @defined_here(ptr noalias %a) {
entry:
  br label %outer
outer:
  %j = phi i64 [ 0, %entry ], [ %j.next, %latch ]
  br label %inner
inner:
  %i = phi i64 [ 0, %outer ], [ %i.next, %inner ]
  %cell = getelementptr [64 x double], ptr %a, i64 %i, i64 %j
  %x = load double, ptr %cell
  %f = fptrunc double %x to float
  %pair = call <2 x float> @__mulsc3(float %f, float %f, float %f, float %f)
  %y = bitcast <2 x float> %pair to double
  store double %y, ptr %cell
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, 64
  br i1 %more, label %inner, label %latch
latch:
  %j.next = add i64 %j, 1
  %again = icmp ult i64 %j.next, 64
  br i1 %again, label %outer, label %exit
exit:
  ret void
}

; CHECK-LABEL: Regions of 'other_address_space'
; CHECK-NEXT: Rejected outer [UnknownCall]
define void @other_address_space(ptr noalias %a, ptr addrspace(1) %state) {
entry:
  br label %outer
outer:
  %j = phi i64 [ 0, %entry ], [ %j.next, %latch ]
  br label %inner
inner:
  %i = phi i64 [ 0, %outer ], [ %i.next, %inner ]
  %cell = getelementptr [64 x double], ptr %a, i64 %i, i64 %j
  %x = load double, ptr %cell
  call void @mix(ptr addrspace(1) %state)
  %y = fneg double %x
  store double %y, ptr %cell
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, 64
  br i1 %more, label %inner, label %latch
latch:
  %j.next = add i64 %j, 1
  %again = icmp ult i64 %j.next, 64
  br i1 %again, label %outer, label %exit
exit:
  ret void
}

; CHECK-LABEL: Regions of 'other_address_space_copy'
; CHECK-NEXT: Rejected outer
define void @other_address_space_copy(ptr noalias %a, ptr addrspace(1) %from) {
entry:
  br label %outer
outer:
  %j = phi i64 [ 0, %entry ], [ %j.next, %latch ]
  br label %inner
inner:
  %i = phi i64 [ 0, %outer ], [ %i.next, %inner ]
  %cell = getelementptr [64 x double], ptr %a, i64 %i, i64 %j
  %x = load double, ptr %cell
  call void @llvm.memcpy.p0.p1.i64(ptr %cell, ptr addrspace(1) %from, i64 8, i1 false)
  %y = fneg double %x
  store double %y, ptr %cell
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, 64
  br i1 %more, label %inner, label %latch
latch:
  %j.next = add i64 %j, 1
  %again = icmp ult i64 %j.next, 64
  br i1 %again, label %outer, label %exit
exit:
  ret void
}
