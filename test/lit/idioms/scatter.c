// A sum that is scattered over a window runs as a gather, with its terms in the source's order.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %traced %clang -O3 %s -o %t
// RUN: sh -ec 'for k in gradient outer; do for side in 1 2 3 5; do %passes %t $k $side; done; done'
// RUN: %forced %clang -O3 %s -o %t
// RUN: sh -ec 'for k in dilated polynomial; do for side in 1 4; do %passes %t $k $side; done; done'
// RUN: %stressed %clang -O3 %s -o %t
// RUN: sh -ec 'for k in gradient outer dilated polynomial; do for side in 1 3; do %passes %t $k $side; done; done'
#include "support.h"

#define FOR(i, n) for (long i = 0; i < (n); i++)

KERNEL void kernel_gradient(long outs, long ins, long h, long w, long side, double *g, const double *weight, const double *d) {
  FOR(o, outs) FOR(y, h) FOR(x, w) FOR(c, ins) FOR(v, side) FOR(u, side) {
    long row = y + v - 1, column = x + u - 1;
    if (row >= 0 && row < h && column >= 0 && column < w)
      g[(c * h + row) * w + column] += weight[((o * ins + c) * side + v) * side + u] * d[(o * h + y) * w + x];
  }
}

// The taps are outside, and the rows of `d` have a length whose terms differ in sign.
KERNEL void kernel_outer(long outs, long ins, long side, long h, long w, double *g, const double *weight, const double *d) {
  long oh = h - side + 1, ow = w - side + 1;
  FOR(v, side) FOR(u, side) FOR(y, oh) FOR(x, ow) FOR(c, ins) FOR(o, outs)
    g[(c * h + y + v) * w + x + u] += weight[((o * ins + c) * side + v) * side + u] * d[(o * oh + y) * ow + x];
}

KERNEL void kernel_dilated(long h, long w, long side, long pitch, double *g, const double *weight, const double *d) {
  FOR(y, h) FOR(x, w) FOR(v, side) FOR(u, side)
    g[(y + 2 * v) * pitch + x + 2 * (side - u)] += weight[v * side + u] * d[y * w + x];
}

KERNEL void kernel_polynomial(long n, long m, double *c, const double *a, const double *b) {
  FOR(i, n) FOR(j, m) c[i + j] += a[i] * b[j];
}

int main(int argc, char **argv) {
  long side = ARG(2), outs = 6 + argc, ins = 8 + argc, h = 30 + argc, w = 50 + argc, cells = 40000;
  double *g = doubles(cells), *weight = doubles(cells), *d = doubles(cells);
  switch (*argv[1]) {
  case 'g': kernel_gradient(outs, ins, h, w, side, g, weight, d); break;
  case 'o': kernel_outer(outs, ins, side, h, w, g, weight, d); break;
  case 'd': kernel_dilated(3 * h, 3 * w, side, 4 * w, g, weight, d); break;
  default: kernel_polynomial(20 * h * outs, side, g, d, weight);
  }
  SHOW(g, cells);
}
