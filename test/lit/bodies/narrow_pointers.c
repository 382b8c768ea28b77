// A short copy from a 32-bit pointer is no fill, and keeps its loop scalar.
//
// RUN: %forced %clang --target=x86_64-linux-gnu -march=x86-64-v3 -O2 -fms-extensions -c %s -o %t.o -Rpass=lory \
// RUN:   -mllvm -lory-bodies-first 2>&1 | FileCheck %s --implicit-check-not=remark: --implicit-check-not=warning:
struct Triple {
  int fields[3];
};

void narrow(long n, struct Triple *restrict to, struct Triple *__ptr32 from) {
  for (long i = 0; i < n; i++)
    to[2 * i] = from[i];
}

void wide(long n, struct Triple *restrict to, struct Triple *from) {
  // CHECK: :[[@LINE+1]]:{{.*}} remark: body vectorized
  for (long i = 0; i < n; i++)
    to[2 * i] = from[i];
}
