// With a mechanism switched off, the nest that needs it is rejected by name.
//
// RUN: %emit-ir %s > %t.ll
// DEFINE: %{detect} = %opt -disable-output -passes='lory-prepare,print<lory-detect>' %t.ll
// RUN: %{detect} 2>&1 | FileCheck %s --check-prefix=ON --implicit-check-not=Rejected
// RUN: %{detect} -lory-allow-nonaffine=false 2>&1 | FileCheck %s --check-prefix=AFFINE
// RUN: %{detect} -lory-use-runtime-alias-checks=false 2>&1 | FileCheck %s --check-prefix=ALIAS
// RUN: %{detect} -lory-invariant-load-hoisting=false 2>&1 | FileCheck %s --check-prefix=HOIST
// ON-COUNT-3: Region {{.*}}---

// AFFINE-LABEL: 'indirect'
// AFFINE-NEXT: Rejected {{.*}} [NonAffineSubscript]: {{.*}}depends on a value read from 'bin'
void indirect(long n, double *restrict a, const long *restrict bin) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[bin[j]] += i;
}

// ALIAS-LABEL: 'two_pointers'
// ALIAS-NEXT: Rejected {{.*}} [UncheckableAlias]
void two_pointers(long n, double a[][64], double b[][64]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] += b[j][i];
}

// HOIST-LABEL: 'loaded_bound'
// HOIST-NEXT: Rejected {{.*}} [DataDependentExit]: {{.*}}depends on a value read from 'n'
void loaded_bound(const long *n, long a[][64]) {
  for (long i = 0; i < *n; i++)
    for (long j = 0; j < 50; j++)
      a[j][i] += 1;
}
