// The cheapest route with one stop. Idiom: `omp simd` on the inner loop of a `parallel for`.
// flags: -fopenmp
#include "../harness/harness.hpp"
#include <algorithm>

KERNEL void routes_kernel(long n, const int *first, const int *second, int *best) {
#pragma omp parallel for
  for (long from = 0; from < n; from++)
    for (long stop = 0; stop < n; stop++)
#pragma omp simd
      for (long to = 0; to < n; to++)
        best[from * n + to] = std::min(best[from * n + to], first[from * n + stop] + second[stop * n + to]);
}

static double run(int n, int times) {
  auto first = random_numbers<int>(n * n, 1, 1e6), second = random_numbers<int>(n * n, 1, 1e6);
  std::vector<int> best(n * n, 1 << 30);
  double seconds = timed(times, [&] { routes_kernel(n, first.data(), second.data(), best.data()); });
  print_hash(best);
  return seconds;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run, 1000, 2); }
