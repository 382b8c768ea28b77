// Two arrays that may overlap are named so that they differ, and the mend fits where their pointers come from.
//
// DEFINE: %{remarks} = %forced %clangxx -O2 -c %s -o %t.o -Rpass=lory -Rpass-missed=lory -fno-caret-diagnostics -mllvm -lory-vectorize-bodies=false
// RUN: %{remarks} -g -fstandalone-debug 2>&1 | FileCheck %s --check-prefixes=CHECK,MEMBERS
// RUN: %{remarks} -g -fno-standalone-debug 2>&1 | FileCheck %s --check-prefixes=CHECK,OBJECT
// RUN: %{remarks} 2>&1 | FileCheck %s --check-prefixes=CHECK,BARE
#include <vector>

// Its constructor is in another file, and with that its debug information.
struct Mesh {
  Mesh();
  std::vector<double> force, mass;
};

void scatter(long n, Mesh &mesh, const int *node) {
  // CHECK: :[[@LINE+5]]:3: remark: not optimized: the access
  // MEMBERS-SAME: to 'mesh.force' at line [[@LINE+7]] may overlap 'mesh.mass',
  // OBJECT-SAME: to an array of 'mesh' at line [[@LINE+6]] may overlap another array of 'mesh' that is used at line [[@LINE+5]],
  // BARE-SAME: at line [[@LINE+5]] may overlap another array that is used at line [[@LINE+4]],
  // CHECK-SAME: its subscript depends on a value read from {{.*}}; move the nest to a noinline function, with the arrays as __restrict
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      double share = mesh.mass[i * n + j];
      mesh.force[node[j]] += share;
    }
}

// CHECK-NOT: not optimized
// CHECK: :[[@LINE+2]]:3: remark: {{[^n]}}
[[gnu::noinline]] void mended(long n, double *__restrict force, const double *__restrict mass, const int *node) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      force[node[j]] += mass[i * n + j];
}
