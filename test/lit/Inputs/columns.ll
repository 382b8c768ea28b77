; for (i = 0; i < n; i++) for (j = 0; j < n; j++) a[j][i] += 1;
target triple = "x86_64-unknown-linux-gnu"

define void @kernel(i64 %n, ptr %a) {
entry:
  %runs = icmp sgt i64 %n, 0
  br i1 %runs, label %outer, label %exit
outer:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  br label %inner
inner:
  %j = phi i64 [ 0, %outer ], [ %j.next, %inner ]
  %cell = getelementptr inbounds [1024 x double], ptr %a, i64 %j, i64 %i
  %old = load double, ptr %cell
  %new = fadd double %old, 1.0
  store double %new, ptr %cell
  %j.next = add nsw i64 %j, 1
  %j.again = icmp slt i64 %j.next, %n
  br i1 %j.again, label %inner, label %latch
latch:
  %i.next = add nsw i64 %i, 1
  %i.again = icmp slt i64 %i.next, %n
  br i1 %i.again, label %outer, label %exit
exit:
  ret void
}
