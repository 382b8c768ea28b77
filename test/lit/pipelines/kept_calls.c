// A call stays where inlining would change the rounding, or grow a recursive frame.
//
// DEFINE: %{flags} = -O3 %s -mllvm -inline-threshold=0 -mllvm -locally-hot-callsite-threshold=0 -mllvm -inline-call-penalty=0
// RUN: %forced %clang %{flags} -S -emit-llvm -o - | FileCheck %s
void add_scaled(long n, const double *scale, const double *x, double *y) {
  for (long j = 0; j < n; j++)
    y[j] += (scale[0] * scale[1] + x[j]) * x[j];
}

void add_through_buffer(long n, const double *x, double *y) {
  double buffer[1000];
  for (long j = 0; j < n; j++)
    buffer[j] = x[j] + 1;
  for (long j = 0; j < n; j++)
    y[j] += buffer[n - 1 - j];
}

// CHECK-LABEL: void @inlined(
// CHECK-NOT: call {{.*}}@add_
void inlined(long n, const double *scales, const double *x, double *y) {
  for (long i = 0; i < n; i++)
    add_scaled(n, scales, x + i * n, y), add_through_buffer(n, x + i * n, y);
}

// CHECK-LABEL: void @with_fma(
// CHECK: call {{.*}}@add_scaled
__attribute__((target("fma"))) void with_fma(long n, const double *scales, const double *x, double *y) {
  for (long i = 0; i < n; i++)
    add_scaled(n, scales, x + i * n, y);
}

// CHECK-LABEL: void @constant_factors(
// CHECK: call {{.*}}@add_scaled
void constant_factors(long n, const double *x, double *y) {
  double scales[] = {0.1, 7};
  for (long i = 0; i < n; i++)
    add_scaled(n, scales, x + i * n, y);
}

// CHECK-LABEL: void @recursive(
// CHECK: call {{.*}}@add_through_buffer
void recursive(long n, const double *x, double *y) {
  if (n > 1)
    recursive(n - 1, x, y);
  for (long i = 0; i < n; i++)
    add_through_buffer(n, x + i * n, y);
}
