// The opacity and the radiative flux of each cell. Idiom: one call of libm amid divisions, in a single loop.
#include "../harness/harness.hpp"
#include <cmath>

using Field = std::vector<double>;

KERNEL void opacity_kernel(const Field &mass, const Field &volume, const Field &energy, Field &opacity, Field &flux) {
  for (std::size_t i = 1; i + 1 < mass.size(); i++) {
    double density = mass[i] / volume[i], heat = energy[i] / mass[i];
    double slope = (energy[i + 1] / mass[i + 1] - energy[i - 1] / mass[i - 1]) / (volume[i + 1] + volume[i - 1]);
    double kappa = density * std::exp(-1.5 / heat) / (1 + heat * heat);
    double limiter = 1 / (3 + std::fabs(slope) / (kappa * density));
    opacity[i] = kappa;
    flux[i] = -limiter * heat * heat * slope / (kappa * density);
  }
}

static double run(int n, int times) {
  Field mass = random_numbers<double>(n, 1, 2), volume = random_numbers<double>(n, 1, 2);
  Field energy = random_numbers<double>(n, 1, 3), opacity(n), flux(n);
  double seconds = timed(times, [&] { opacity_kernel(mass, volume, energy, opacity, flux); });
  print_hash(opacity), print_hash(flux);
  return seconds;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run, 8000, 1200); }
