// The weights are data: where misses are free, tiles across time gain nothing.
//
// DEFINE: %{compile} = %clang -O2 -c %s -o %t.o -Rpass=lory -Rpass-missed=lory -fno-caret-diagnostics
// RUN: cp %S/../../../cost/weights/default.json %t.json && rm -f %t.counts
// RUN: %{compile} -mllvm -lory-weights=%t.json -mllvm -lory-write-counts=%t.counts 2>&1 | grep 'remark: .*tiled'
// RUN: sed -E 's/(level[123]_miss": )[0-9.]+/\10.0001/' %t.json > %t.free
// RUN: %{compile} -mllvm -lory-weights=%t.free 2>&1 | grep 'remark: not optimized'
//
// The tiles save most of the misses that are counted.
// RUN: python3 -c "import json; line = json.load(open(r'%t.counts')); \
// RUN:   source, plan = (line[side]['counts']['level3_miss'] for side in ('source', 'plan')); assert 0 < 10 * plan < source"
//
// RUN: printf '\357\273\277' > %t.edited && sed 's/$/\r/' %t.json >> %t.edited
// RUN: %{compile} -mllvm -lory-weights=%t.edited
// RUN: sed 's/"load": [0-9.]*/"load": -1/' %t.json > %t.bad
// RUN: not %{compile} -mllvm -lory-weights=%t.bad 2>&1 | grep 'error: lory: .*load must lie between'
// RUN: sed 's/"load"/"lode"/' %t.json > %t.bad
// RUN: not %{compile} -mllvm -lory-weights=%t.bad 2>&1 | grep 'error: lory: .*unknown field .lode'
// RUN: not %{compile} -mllvm -lory-weights=/dev/zero 2>&1 | grep 'larger than the limit'

void smooth(long n, long steps, double *restrict a, double *restrict b) {
  for (long t = 0; t < steps; t++) {
    for (long x = 1; x < n - 1; x++) b[x] = (a[x - 1] + a[x + 1]) * 0.5;
    for (long x = 1; x < n - 1; x++) a[x] = (b[x - 1] + b[x + 1]) * 0.5;
  }
}
