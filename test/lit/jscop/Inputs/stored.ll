; The functions that the files in stored/ were exported from.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

define void @product(i64 %n, ptr noalias writeonly %c, ptr readonly %a, ptr readonly %b) {
entry:
  %cmp42 = icmp sgt i64 %n, 0
  br i1 %cmp42, label %for.cond5.preheader.lr.ph, label %for.cond.cleanup
for.cond5.preheader.lr.ph:
  %i.043 = phi i64 [ %inc20, %for.cond.cleanup3 ], [ 0, %entry ]
  %mul = mul nuw nsw i64 %i.043, %n
  %0 = getelementptr double, ptr %a, i64 %mul
  %1 = getelementptr double, ptr %c, i64 %mul
  br label %for.cond5.preheader
for.cond.cleanup:
  ret void
for.cond5.preheader:
  %j.041 = phi i64 [ 0, %for.cond5.preheader.lr.ph ], [ %inc17, %for.cond.cleanup7 ]
  %invariant.gep = getelementptr double, ptr %b, i64 %j.041
  br label %for.body8
for.cond.cleanup3:
  %inc20 = add nuw nsw i64 %i.043, 1
  %exitcond45.not = icmp eq i64 %inc20, %n
  br i1 %exitcond45.not, label %for.cond.cleanup, label %for.cond5.preheader.lr.ph
for.cond.cleanup7:
  %arrayidx15 = getelementptr double, ptr %1, i64 %j.041
  store double %4, ptr %arrayidx15, align 8
  %inc17 = add nuw nsw i64 %j.041, 1
  %exitcond44.not = icmp eq i64 %inc17, %n
  br i1 %exitcond44.not, label %for.cond.cleanup3, label %for.cond5.preheader
for.body8:
  %k.039 = phi i64 [ 0, %for.cond5.preheader ], [ %inc, %for.body8 ]
  %s.038 = phi double [ 0.000000e+00, %for.cond5.preheader ], [ %4, %for.body8 ]
  %arrayidx = getelementptr double, ptr %0, i64 %k.039
  %2 = load double, ptr %arrayidx, align 8
  %mul9 = mul nuw nsw i64 %k.039, %n
  %gep = getelementptr double, ptr %invariant.gep, i64 %mul9
  %3 = load double, ptr %gep, align 8
  %4 = tail call double @llvm.fmuladd.f64(double %2, double %3, double %s.038)
  %inc = add nuw nsw i64 %k.039, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup7, label %for.body8
}

declare double @llvm.fmuladd.f64(double, double, double)

define void @scratch(i64 %n, ptr noalias %a, ptr noalias %row) {
entry:
  %cmp43 = icmp sgt i64 %n, 0
  br i1 %cmp43, label %for.cond1.preheader.lr.ph, label %for.cond.cleanup
for.cond1.preheader.lr.ph:
  %0 = getelementptr double, ptr %row, i64 %n
  br label %for.body4.lr.ph
for.body4.lr.ph:
  %i.044 = phi i64 [ 0, %for.cond1.preheader.lr.ph ], [ %inc20, %for.cond.cleanup10 ]
  %1 = mul nuw nsw i64 %i.044, %n
  %arrayidx = getelementptr inbounds double, ptr %a, i64 %1
  br label %for.body4
for.cond.cleanup:
  ret void
for.body11.lr.ph:
  %2 = mul nuw nsw i64 %i.044, %n
  %arrayidx14 = getelementptr inbounds double, ptr %a, i64 %2
  br label %for.body11
for.body4:
  %j.040 = phi i64 [ 0, %for.body4.lr.ph ], [ %inc, %for.body4 ]
  %arrayidx5 = getelementptr inbounds double, ptr %arrayidx, i64 %j.040
  %3 = load double, ptr %arrayidx5, align 8
  %mul = fmul double %3, 3.000000e+00
  %arrayidx6 = getelementptr inbounds double, ptr %row, i64 %j.040
  store double %mul, ptr %arrayidx6, align 8
  %inc = add nuw nsw i64 %j.040, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.body11.lr.ph, label %for.body4
for.cond.cleanup10:
  %inc20 = add nuw nsw i64 %i.044, 1
  %exitcond46.not = icmp eq i64 %inc20, %n
  br i1 %exitcond46.not, label %for.cond.cleanup, label %for.body4.lr.ph
for.body11:
  %j7.042 = phi i64 [ 0, %for.body11.lr.ph ], [ %inc17, %for.body11 ]
  %4 = xor i64 %j7.042, -1
  %arrayidx13 = getelementptr double, ptr %0, i64 %4
  %5 = load double, ptr %arrayidx13, align 8
  %arrayidx15 = getelementptr inbounds double, ptr %arrayidx14, i64 %j7.042
  %6 = load double, ptr %arrayidx15, align 8
  %add = fadd double %5, %6
  store double %add, ptr %arrayidx15, align 8
  %inc17 = add nuw nsw i64 %j7.042, 1
  %exitcond45.not = icmp eq i64 %inc17, %n
  br i1 %exitcond45.not, label %for.cond.cleanup10, label %for.body11
}

define void @pivots(i64 %n, ptr %a) {
entry:
  %cmp61 = icmp sgt i64 %n, 0
  br i1 %cmp61, label %for.cond5.preheader.lr.ph, label %for.cond.cleanup
for.cond5.preheader.lr.ph:
  %k.062 = phi i64 [ %inc28, %for.cond.cleanup3 ], [ 0, %entry ]
  %0 = mul nuw nsw i64 %k.062, %n
  %arrayidx12 = getelementptr inbounds double, ptr %a, i64 %0
  br label %for.cond5.preheader
for.cond.cleanup:
  ret void
for.cond5.preheader:
  %i.060 = phi i64 [ 0, %for.cond5.preheader.lr.ph ], [ %inc25, %for.cond.cleanup7 ]
  %1 = mul nuw nsw i64 %i.060, %n
  %arrayidx = getelementptr inbounds double, ptr %a, i64 %1
  %arrayidx11 = getelementptr inbounds double, ptr %arrayidx, i64 %k.062
  br label %for.body8
for.cond.cleanup3:
  %inc28 = add nuw nsw i64 %k.062, 1
  %exitcond64.not = icmp eq i64 %inc28, %n
  br i1 %exitcond64.not, label %for.cond.cleanup, label %for.cond5.preheader.lr.ph
for.cond.cleanup7:
  %inc25 = add nuw nsw i64 %i.060, 1
  %exitcond63.not = icmp eq i64 %inc25, %n
  br i1 %exitcond63.not, label %for.cond.cleanup3, label %for.cond5.preheader
for.body8:
  %j.058 = phi i64 [ 0, %for.cond5.preheader ], [ %inc, %for.body8 ]
  %arrayidx9 = getelementptr inbounds double, ptr %arrayidx, i64 %j.058
  %2 = load double, ptr %arrayidx9, align 8
  %3 = load double, ptr %arrayidx11, align 8
  %arrayidx13 = getelementptr inbounds double, ptr %arrayidx12, i64 %j.058
  %4 = load double, ptr %arrayidx13, align 8
  %add = fadd double %3, %4
  %cmp14 = fcmp olt double %2, %add
  %.add = select i1 %cmp14, double %2, double %add
  store double %.add, ptr %arrayidx9, align 8
  %inc = add nuw nsw i64 %j.058, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup7, label %for.body8
}

define void @borders(i64 %n, ptr noalias writeonly %a, ptr readonly %b) {
entry:
  %cmp31 = icmp sgt i64 %n, 0
  br i1 %cmp31, label %for.body4.lr.ph, label %for.cond.cleanup
for.body4.lr.ph:
  %i.032 = phi i64 [ %inc12, %for.cond.cleanup3 ], [ 0, %entry ]
  %invariant.gep = getelementptr double, ptr %a, i64 %i.032
  %cond = tail call i64 @llvm.usub.sat.i64(i64 %i.032, i64 1)
  br label %for.body4
for.cond.cleanup:
  ret void
for.cond.cleanup3:
  %inc12 = add nuw nsw i64 %i.032, 1
  %exitcond33.not = icmp eq i64 %inc12, %n
  br i1 %exitcond33.not, label %for.cond.cleanup, label %for.body4.lr.ph
for.body4:
  %j.030 = phi i64 [ 0, %for.body4.lr.ph ], [ %inc, %for.body4 ]
  %0 = mul nuw nsw i64 %j.030, %n
  %arrayidx = getelementptr inbounds double, ptr %b, i64 %0
  %arrayidx5 = getelementptr inbounds double, ptr %arrayidx, i64 %i.032
  %1 = load double, ptr %arrayidx5, align 8
  %arrayidx8 = getelementptr inbounds double, ptr %arrayidx, i64 %cond
  %2 = load double, ptr %arrayidx8, align 8
  %add = fadd double %1, %2
  %gep = getelementptr double, ptr %invariant.gep, i64 %0
  store double %add, ptr %gep, align 8
  %inc = add nuw nsw i64 %j.030, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup3, label %for.body4
}

declare i64 @llvm.usub.sat.i64(i64, i64)
