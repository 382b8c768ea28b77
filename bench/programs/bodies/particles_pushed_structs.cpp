// A relativistic push of the particles that are alive. Idiom: a vector of structures, and a test around the body.
#include "../harness/harness.hpp"
#include <cmath>

struct Particle {
  float x, y, z, px, py, pz, weight;
};

KERNEL void push_kernel(std::vector<Particle> &particles, float field, float step) {
  for (Particle &p : particles)
    if (p.weight > 0) {
      float gamma = std::sqrt(1 + p.px * p.px + p.py * p.py + p.pz * p.pz), turn = field * step / gamma;
      float scale = 2 / (1 + turn * turn), px = p.px + p.py * turn, py = p.py - p.px * turn;
      p.px += py * turn * scale, p.py -= px * turn * scale, p.pz += field * step / (1 + p.z * p.z);
      p.x += step * p.px / gamma, p.y += step * p.py / gamma, p.z += step * p.pz / gamma;
    }
}

static double run(int n, int times) {
  std::vector<float> numbers = random_numbers<float>(7 * n, -0.05, 1);
  std::vector<Particle> particles(n);
  std::memcpy(particles.data(), numbers.data(), n * sizeof(Particle));
  double seconds = timed(times, [&] { push_kernel(particles, 0.3f, 0.01f); });
  print_hash(particles);
  return seconds;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run, 10000, 2000); }
