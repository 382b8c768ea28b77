// A budget that runs out just as a phase ends is no internal error.
//
// RUN: sh -ec 'for budget in 4000 4500 5000 5500 6000; do LORY_OPTIONS=-lory-isl-budget=$budget %clang -O3 -g -c %s -o %t.o -Rpass=lory -Rpass-missed=lory; done' 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not='internal error'
// CHECK-COUNT-5: remark:

void kernel(float a[][6][6], float b[][3][3], float c[][1][4][1]) {
  for (long u = 0; u < 3; u++)
    for (long j = 0; j < 3; j++)
      for (long i = 0; i < 3; i++)
        for (long k = 0; k < 4; k++)
          for (long t = 0; t < 4; t++)
            for (long l = 0; l < 4; l++)
              a[0][i + 3 - k][j + 3 - l] = c[u][0][k][0] * b[u][i][j];
}
