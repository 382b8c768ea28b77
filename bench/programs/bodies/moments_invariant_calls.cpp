// A step of the Adam optimizer. Idiom: calls of libm that are the same in each iteration, which LLVM leaves in the
// loop since they may set errno.
#include "../harness/harness.hpp"
#include <cmath>

using Floats = std::vector<float>;

KERNEL void adam_kernel(Floats &weights, Floats &means, Floats &variances, const Floats &gradients, float step) {
  for (std::size_t i = 0; i < weights.size(); i++) {
    means[i] += 0.1f * (gradients[i] - means[i]);
    variances[i] += 0.001f * (gradients[i] * gradients[i] - variances[i]);
    float spread = std::sqrt(variances[i] / (1 - std::pow(0.999f, step)));
    weights[i] -= 1e-3f * means[i] / (1 - std::pow(0.9f, step)) / (spread + 1e-8f);
  }
}

static double run(int n, int times) {
  Floats weights = random_numbers<float>(n, -1, 1), gradients = random_numbers<float>(n, -1, 1), means(n), variances(n);
  float step = 0;
  double seconds = timed(times, [&] { adam_kernel(weights, means, variances, gradients, ++step); });
  print_hash(weights), print_hash(means), print_hash(variances);
  return seconds;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run, 100000, 100); }
