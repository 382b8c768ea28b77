// RUN: %clang -O2 -c %s -o %t.o -Rpass=lory -Rpass-missed=lory 2>&1 | FileCheck %s
// RUN: %clang -O2 -c %s -o %t.o -Rpass=lory -mllvm -lory-only-func=alternatives 2>&1 | FileCheck %s --check-prefix=NAMED
// NAMED-COUNT-2: remark: {{.*}}vectorized

typedef float four __attribute__((vector_size(16)));

void by_hand(long n, four a[n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: {{.*}}vector
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[j][i] *= 3;
}

#define ONE(number)              \
  case number:                   \
    for (long i = 0; i < n; i++) \
      for (long j = 0; j < n; j++) a[i][j] += b[j][i] * (number + 2); \
    break;
#define FOUR(first) ONE(first) ONE(first + 1) ONE(first + 2) ONE(first + 3)
#define SIXTEEN(first) FOUR(first) FOUR(first + 4) FOUR(first + 8) FOUR(first + 12)

void alternatives(int which, long n, double a[n][n], double b[n][n]) {
  // CHECK: remark: not optimized: it is one of 32 alternatives
  switch (which) { SIXTEEN(0) SIXTEEN(16) }
}
