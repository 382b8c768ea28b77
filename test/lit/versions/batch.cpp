// The best plan shares each square root between several images, so one image needs a version of its own.
//
// RUN: %plain-clangxx -O3 %s -o %t.plain
// RUN: %traced %clangxx -O3 -g %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// CHECK: remark: where images = 1: {{.*}}; otherwise:
// RUN: %passes %t 1 | grep 'version 1 of 2'
// RUN: %passes %t 17 | grep 'version 2 of 2'
// RUN: %fails %t 1 overlapping

#include "support.h"
#include <cmath>

KERNEL void kernel(long images, long planes, long pixels, double *data, const double *energy) {
  for (long image = 0; image != images; ++image)
    for (long plane = 0; plane != planes; ++plane) {
      double *row = data + (image * planes + plane) * pixels;
      for (long pixel = 0; pixel != pixels; ++pixel)
        row[pixel] /= std::sqrt(energy[plane]) + 1e-6;
    }
}

int main(int argc, char **argv) {
  long planes = 65 + argc, pixels = 1001 + argc, count = ARG(1) * planes * pixels;
  double *data = doubles(count);
  kernel(ARG(1), planes, pixels, data, argc > 2 ? data : doubles(planes));
  SHOW(data, count);
}
