// Attention scores, clipped. Idiom: each goes through a function that is never inlined, and that counts in a static variable.
#include "../harness/harness.hpp"

static unsigned clipped;

[[gnu::noinline]] static double clip(double score) {
  clipped = 3 * clipped + (score > 5);
  return score > 5 ? 5 : score;
}

KERNEL void scores_kernel(int n, const double *queries, const double *keys, double *scores) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double dot = 0;
      for (int k = 0; k < n; k++)
        dot += queries[i * n + k] * keys[j * n + k];
      scores[i * n + j] = clip(dot);
    }
}

static double run(int n, int times) {
  auto queries = random_numbers<double>(n * n, -1, 1), keys = random_numbers<double>(n * n, -1, 1);
  std::vector<double> scores(n * n);
  double seconds = timed(times, [&] { scores_kernel(n, queries.data(), keys.data(), scores.data()); });
  print_hash(scores);
  std::printf("%u\n", clipped);
  return seconds;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run, 500, 2); }
