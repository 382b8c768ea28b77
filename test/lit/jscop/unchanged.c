// One bad file leaves all the regions of its function as they are.
//
// DEFINE: %{show} = -c -mllvm -print-after=loop-vectorize
// RUN: %export %{show} 2>&1 | FileCheck %s --check-prefix=GOOD
// RUN: sh -c 'for file in %t.files/*; do cp "$file" "$file.edited"; done; echo [] > "$file.edited"'
// RUN: not %import %{show} 2>&1 | FileCheck %s --implicit-check-not=lory.
//
// GOOD-COUNT-2: lory: wrote
// GOOD: lory.
// CHECK: error: lory: {{.*}}.jscop.edited:
// CHECK: define {{.*}}@kernel(
void pause(void);

void kernel(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] *= 3;
  pause();
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] += 1;
}
