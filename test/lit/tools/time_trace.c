// RUN: %clang -O2 -c %s -o %t.o -ftime-trace=%t.json -ftime-trace-granularity=0
// RUN: FileCheck %s < %t.json
// CHECK-DAG: "Lory detection"
// CHECK-DAG: "Lory dependences"
// CHECK-DAG: "Lory scheduling"
// CHECK-DAG: "Lory checking"
// CHECK-DAG: "Lory AST"
// CHECK-DAG: "Lory emission"

void kernel(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[j][i] += 1;
}
