// Applies a block-diagonal preconditioner. Idiom: the blocks are small, and their side is known only at run time.
#include "../textbook/harness.h"

KERNEL precondition_kernel(int blocks, int side, const double *inverse, const double *residual, double *correction) {
  for (int block = 0; block < blocks; block++, inverse += side * side, residual += side, correction += side)
    for (int row = 0; row < side; row++) {
      double sum = 0;
      for (int column = 0; column < side; column++)
        sum += inverse[row * side + column] * residual[column];
      correction[row] = sum;
    }
}

static void run(int blocks, int side) {
  side = side > 12 ? side % 12 : side;
  double *inverse = doubles((long)blocks * side * side), *residual = doubles(blocks * side), *correction = doubles(blocks * side);
  for (int sweep = 0; sweep < (calls > 1 ? 1 : 4000); sweep++)
    TIMED(precondition_kernel(blocks, side, inverse, residual, correction));
  print_hash(correction, 8L * blocks * side);
}

MAIN(2000, 3)
