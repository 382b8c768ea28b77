// A reduction is marked with its operator, where it may be reassociated.
//
// RUN: %emit-ir %s | %opt -disable-output -passes='lory-prepare,print<lory-scops>' 2>&1 \
// RUN:   | FileCheck %s --check-prefixes=CHECK,STRICT
// RUN: %emit-ir -ffast-math %s | %opt -disable-output -passes='lory-prepare,print<lory-scops>' 2>&1 \
// RUN:   | FileCheck %s --check-prefixes=CHECK,FAST

#define KERNEL(name, type, update)                           \
  void name(long n, type *restrict s, type a[restrict][64]) { \
    for (long i = 0; i < n; i++)                             \
      for (long j = 0; j < n; j++)                           \
        s[j] = update;                                       \
  }

// CHECK-LABEL: in 'sum':
// CHECK: Read [reduction: Add]: {{.*}} -> MemRef_s[
// CHECK: MustWrite [reduction: Add]: {{.*}} -> MemRef_s[
KERNEL(sum, int, s[j] + a[i][j])

// CHECK-LABEL: in 'product':
// CHECK: MustWrite [reduction: Multiply]
KERNEL(product, int, s[j] * a[i][j])

// CHECK-LABEL: in 'parity':
// CHECK: MustWrite [reduction: Xor]
KERNEL(parity, int, s[j] ^ a[i][j])

// CHECK-LABEL: in 'least':
// CHECK: MustWrite [reduction: SignedMin]
KERNEL(least, int, s[j] < a[i][j] ? s[j] : a[i][j])

// CHECK-LABEL: in 'greatest':
// CHECK: MustWrite [reduction: UnsignedMax]
KERNEL(greatest, unsigned, s[j] > a[i][j] ? s[j] : a[i][j])

// CHECK-LABEL: in 'floating':
// STRICT: MustWrite: {{.*}} -> MemRef_s[
// FAST: MustWrite [reduction: Add]
KERNEL(floating, double, s[j] + a[i][j])

// CHECK-LABEL: in 'subtracted_from':
// CHECK: MustWrite: {{.*}} -> MemRef_s[
KERNEL(subtracted_from, int, a[i][j] - s[j])

// CHECK-LABEL: in 'two_operators':
// CHECK: MustWrite: {{.*}} -> MemRef_s[
KERNEL(two_operators, int, s[j] * 3 + a[i][j])
