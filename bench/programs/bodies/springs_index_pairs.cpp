// The forces of a net of springs. Idiom: both ends come from tables, and the forces are added to the nodes in order.
#include "../harness/harness.hpp"
#include <cmath>

struct Net {
  std::vector<int> from, to;
  std::vector<float> x, y, rest, force_x, force_y;
};

KERNEL void springs_kernel(Net &net) {
  for (std::size_t spring = 0; spring < net.rest.size(); spring++) {
    int a = net.from[spring], b = net.to[spring];
    float dx = net.x[b] - net.x[a], dy = net.y[b] - net.y[a], length = std::sqrt(dx * dx + dy * dy + 0.01f);
    float strain = (length - net.rest[spring]) / net.rest[spring], pull = strain / (1 + std::fabs(strain));
    net.force_x[a] += pull * dx / length;
    net.force_y[a] += pull * dy / length;
  }
}

static double run(int n, int times) {
  auto floats = [](int count) { return random_numbers<float>(count, 1, 2); };
  Net net{random_numbers<int>(4 * n, 0, n), random_numbers<int>(4 * n, 0, n), floats(n), floats(n), floats(4 * n), floats(n), floats(n)};
  double seconds = timed(times, [&] { springs_kernel(net); });
  print_hash(net.force_x), print_hash(net.force_y);
  return seconds;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run, 4000, 2000); }
