// The OpenBLAS counterparts of the naive kernels; -DROUTINE=NAME picks one. They sum in another
// order, so they print no hash to compare.
#include <cblas.h>

#include "../textbook/harness.h"

void dgetrf_(const int* rows, const int* cols, double* a, const int* lda, int* pivots, int* info);
void dpotrf_(const char* triangle, const int* n, double* a, const int* lda, int* info, size_t length);

static inline void dgemm(int n, int m) {
  void *c = doubles(n * n), *a = doubles(n * m), *b = doubles(m * n);
  TIMED(cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, m, 1, a, m, b, n, 0, c, n));
}

static inline void sgemm(int n, int m) {
  void *c = floats(n * n), *a = floats(n * m), *b = floats(m * n);
  TIMED(cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, m, 1, a, m, b, n, 0, c, n));
}

static inline void dsyrk(int n, int m) {
  void *g = doubles(n * n), *a = doubles(n * m);
  TIMED(cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, n, m, 1, a, m, 1, g, n));
}

// It searches for pivots, but a dominant diagonal leaves it no rows to swap.
static inline void dgetrf(int n, int m) {
  void *a = diagonally_dominant(n), *pivots = ints(n, 1);
  int info;
  TIMED(dgetrf_(&n, &n, a, &n, pivots, &info));
  if (info) abort();
}

// The upper triangle in Fortran's order is the lower one in C's.
static inline void dpotrf(int n, int m) {
  void* l = diagonally_dominant(n);
  int info;
  TIMED(dpotrf_("U", &n, l, &n, &info, 1));
  if (info) abort();
}

static void run(int n, int m) {
  printf("%s\n", openblas_get_corename());
  ROUTINE(n, m);
}

MAIN(1000, 1000)
