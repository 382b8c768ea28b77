// A nest whose only statement never runs has nothing to share out.
//
// RUN: %threaded %clang -O2 -Werror -c %s -o %t.o
void kernel(long n, long p, double *b) {
  for (long i = 0; i < n; i++)
    for (long j = i; j < p; j += 4)
      if (j == i + 3)
        *b = 0.4375;
}
