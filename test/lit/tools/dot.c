// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %clang -O2 -fno-discard-value-names -c %s -mllvm -lory-dot -mllvm -lory-dot-only 2>&1 | FileCheck %s --check-prefix=SAYS
// SAYS: lory: wrote scops.a__b-{{[0-9a-f]+}}.dot
// RUN: cat scops.a*.dot | FileCheck %s --check-prefixes=CHECK,FULL
// RUN: cat scopsonly.a*.dot | FileCheck %s --implicit-check-not=fmul
//
// CHECK: digraph "a/\"b" {
// FULL: [[BODY:b[0-9]+]] [label="for.body{{.*}}fmul double
// CHECK: rejected: the call to 'unknown'{{.*}}fillcolor=mistyrose
// CHECK: subgraph cluster_0 { label="for.{{.*}}---{{.*}}color=palegreen;
// FULL-SAME: [[BODY]];
void unknown(void);
void kernel(long n, double a[n][n]) __asm__("a/\"b");

void kernel(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] *= 3;
  unknown();
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      unknown();
}
