// Files import the same as editors save them, and any function has a safe file name.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %export -mllvm -lory-ignore-func=/ -mllvm -lory-ignore-func=long
// DEFINE: %{check} = %import -mllvm -lory-ignore-func=/ -mllvm -lory-ignore-func=long -mllvm -lory-print-ast
// RUN: %edit SWAP && %{check} 2> %t.first && grep 'remark: imported from' %t.first
// SWAP-EDIT: [0, i0, 0, i1, 0] => [i1, i0]
//
// A byte-order mark, CRLF, tabs and another order of the keys.
// RUN: sed -i -E 's/("lory_format": 1), (.*)\}$/\2, \1}/; s/", "/",\r\n\t"/g; s/^/\xef\xbb\xbf/' %t.files/*.edited
// RUN: %{check} 2>&1 | diff - %t.first
// RUN: %passes %t 9
// RUN: sh -c 'for file in %t.files/*.edited; do iconv -f UTF-8 -t UTF-16LE "$file" > %t.wide && mv %t.wide "$file"; done'
// RUN: %{check} 2>&1 | diff - %t.first
//
// RUN: %export
// RUN: env LC_ALL=C ls %t.files | FileCheck %s
// RUN: %forced %clang -O2 -fno-discard-value-names %s -o %t -mllvm -lory-import -mllvm -lory-import-jscop-dir=%t.files \
// RUN:   -Rpass=lory 2>&1 | grep -c 'remark: imported from' | grep -x 3
// RUN: %passes %t 9
//
// CHECK:      {{^}}kernel___%
// CHECK-NEXT: {{^}}kernel_long{{[_a-z]+-[0-9a-f]+}}___%
// CHECK-NEXT: {{^}}up_.._.._kernel-{{[0-9a-f]+}}___%
#include "support.h"

#define TIMES4(text) text text text text

void climbing(long n, double a[n][n]) __asm__("up/../../kernel");
void lengthy(long n, double a[n][n]) __asm__("kernel" TIMES4(TIMES4(TIMES4("_long"))));

KERNEL void kernel(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] *= 3;
}

KERNEL void climbing(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] += 1;
}

KERNEL void lengthy(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] /= 7;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  kernel(n, (void *)a);
  climbing(n, (void *)a);
  lengthy(n, (void *)a);
  SHOW(a, n * n);
}
