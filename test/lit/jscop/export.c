// A region is exported under Polly's keys and kind of file name. Importing that file changes nothing.
//
// RUN: %export -mllvm -lory-print-scops 2> %t.exported
// RUN: FileCheck %s --check-prefix=NAME < %t.exported
// RUN: cat %t.files/kernel___*.jscop > %t.first
// RUN: FileCheck %s < %t.first
//
// RUN: %import -mllvm -lory-import-jscop-postfix=none -Rpass-missed=lory 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: %forced %clang -O2 -fno-discard-value-names %s -o %t -mllvm -lory-only-func=kernel -Rpass=lory \
// RUN:   -mllvm -lory-import-jscop-dir=%t.files -mllvm -lory-import -mllvm -lory-export -mllvm -lory-print-scops 2> %t.imported
// RUN: grep 'remark: imported from' %t.imported
// RUN: cat %t.files/kernel___*.jscop | diff - %t.first
// RUN: sed -n '/^Model of.*kernel/,/MustWrite.*MemRef_to/p' %t.exported > %t.before
// RUN: sed -n '/^Model of.*kernel/,/MustWrite.*MemRef_to/p' %t.imported > %t.after
// RUN: grep MemRef_to %t.before && diff %t.before %t.after
// RUN: %plain-clang -O2 %s -o %t.plain && %passes %t 23
//
// NAME: lory: wrote {{.*}}.files/kernel___%{{.+}}---%{{.+}}.jscop
//
// A missing file leaves the region to the optimizer.
// MISSING: remark: {{.*}}vectorized
// MISSING: remark: nothing imported: there is no file {{.*}}.jscop.none
#include "support.h"

// CHECK:      "arrays": [
// CHECK:        "name": "MemRef_from",
// CHECK-NEXT:   "sizes": [
// CHECK-NEXT:     "*",
// CHECK-NEXT:     "n"
// CHECK-NEXT:   ],
// CHECK-NEXT:   "type": "double"
// CHECK:      "context": "[n] -> { : n > 0 }",
// CHECK:      "name": "%{{.+}}---%{{.+}}",
// CHECK-NEXT: "statements": [
// CHECK:        "accesses": [
// CHECK:          "kind": "read",
// CHECK-NEXT:     "relation": "[n] -> { Stmt0[i0, i1] -> MemRef_from[i1, i0] }"
// CHECK:          "kind": "write",
// CHECK-NEXT:     "relation": "[n] -> { Stmt0[i0, i1] -> MemRef_to[i1, i0] }"
// CHECK:        "domain": "[n] -> { Stmt0[i0, i1] : {{.*}}0 <= i0 < n and 0 <= i1 < n }",
// CHECK-NEXT:   "name": "Stmt0",
// CHECK-NEXT:   "schedule": "[n] -> { Stmt0[i0, i1] -> [0, i0, 0, i1, 0] }"
KERNEL void kernel(long n, double to[n][n], double from[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      to[j][i] = from[j][i] * 3;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *to = doubles(n * n);
  kernel(n, (void *)to, (void *)doubles(n * n));
  SHOW(to, n * n);
}
