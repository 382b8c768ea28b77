// A step of gradient descent with momentum. Idiom: three single loops over the same long arrays.
#include "../harness/harness.hpp"

KERNEL void descent_kernel(std::size_t n, float *weights, float *gradient, float *velocity) {
  for (std::size_t i = 0; i < n; i++)
    gradient[i] += 0.01f * weights[i];
  for (std::size_t i = 0; i < n; i++)
    velocity[i] = 0.9f * velocity[i] + gradient[i];
  for (std::size_t i = 0; i < n; i++)
    weights[i] -= 0.001f * velocity[i];
}

static double run(int side, int times) {
  std::size_t n = std::size_t(side) * side;
  auto weights = random_numbers<float>(n, -1, 1), gradient = random_numbers<float>(n, -1, 1), velocity = gradient;
  double seconds = timed(times, [&] { descent_kernel(n, weights.data(), gradient.data(), velocity.data()); });
  print_hash(weights);
  return seconds;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run, 4000, 8); }
