// Calls the subroutines of contraction.f90.
#include "support.h"

typedef void Vectors(int *n, double *c, double *a, double *x, double *y);
typedef void Vector(int *n, double *c, double *a, double *x);
Vectors kernel_hoisted, kernel_invariant, kernel_two_products;
Vector kernel_shared, kernel_stored, kernel_product, repeated, paired;

int main(void) {
  int n = 37;
  Vectors *with_two[] = {kernel_hoisted, kernel_invariant, kernel_two_products};
  Vector *with_one[] = {kernel_shared, kernel_stored, kernel_product, repeated, paired};
  for (int index = 0; index < 8; index++) {
    double *c = doubles(n * n), *a = doubles(n * n), *x = doubles(n * n), *y = doubles(n);
    if (index < 3)
      with_two[index](&n, c, a, x, y);
    else
      with_one[index - 3](&n, c, a, x);
    SHOW(c, n * n);
    SHOW(a, n * n);
  }
}
