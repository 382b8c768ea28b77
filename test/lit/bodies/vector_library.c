// A vector library rounds otherwise than libm, so it is called only where the user asks for it.
//
// DEFINE: %{compile} = %forced %clang -O2 --target=x86_64-linux-gnu -march=x86-64-v3 -fno-math-errno -S %s -mllvm -lory-bodies-first -o -
// RUN: %{compile} | FileCheck %s --check-prefix=LIBM --implicit-check-not=_ZGV
// RUN: %{compile} -fveclib=libmvec | FileCheck %s --check-prefix=VECTOR
// LIBM: vdivpd {{.*}}ymm
// LIBM-COUNT-4: call{{.*}} exp
// VECTOR: call{{.*}} _ZGVdN4v_exp
double kernel(long n, const double *x) {
  double sum = 0;
  for (long i = 0; i < n; i++)
    sum += __builtin_exp(1 / x[i]);
  return sum;
}
