// The stress in each tetrahedron of a mesh. Idiom: corners are gathered into local arrays, and handed to a function
// that is too long for LLVM to inline.
#include "../harness/harness.hpp"

struct Mesh {
  std::vector<int> corners;
  std::vector<double> rest[3], moved[3], pressure, shear;
};

// Returns the determinant.
double invert_edges(const double corner[3][4], double inverse[3][3]) {
  double edge[3][3];
  for (int axis = 0; axis < 3; axis++)
    for (int k = 0; k < 3; k++)
      edge[axis][k] = corner[axis][k + 1] - corner[axis][0];
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 3; j++)
      inverse[j][i] = edge[(i + 1) % 3][(j + 1) % 3] * edge[(i + 2) % 3][(j + 2) % 3] -
                      edge[(i + 1) % 3][(j + 2) % 3] * edge[(i + 2) % 3][(j + 1) % 3];
  double determinant = edge[0][0] * inverse[0][0] + edge[0][1] * inverse[1][0] + edge[0][2] * inverse[2][0];
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 3; j++)
      inverse[i][j] /= determinant;
  return determinant;
}

KERNEL void stress_kernel(Mesh &mesh) {
  for (std::size_t cell = 0; cell < mesh.pressure.size(); cell++) {
    double rest[3][4], moved[3][4], from_rest[3][3], from_moved[3][3], stretch = 0;
    for (int k = 0; k < 4; k++)
      for (int axis = 0; axis < 3; axis++) {
        rest[axis][k] = mesh.rest[axis][mesh.corners[4 * cell + k]];
        moved[axis][k] = mesh.moved[axis][mesh.corners[4 * cell + k]];
      }
    double ratio = invert_edges(moved, from_moved) / invert_edges(rest, from_rest);
    for (int i = 0; i < 3; i++)
      for (int j = 0; j < 3; j++)
        stretch += (from_moved[i][j] - from_rest[i][j]) * (from_moved[i][j] - from_rest[i][j]);
    mesh.pressure[cell] = 1 / ratio - 1;
    mesh.shear[cell] = stretch / ratio;
  }
}

static double run(int n, int times) {
  Mesh mesh{.pressure = std::vector<double>(n), .shear = std::vector<double>(n)};
  for (int cell = 0; cell < n; cell++)
    for (int k = 0; k < 4; k++)
      mesh.corners.push_back(cell + 8 * k + random_bits() % 8);
  for (int axis = 0; axis < 3; axis++)
    mesh.rest[axis] = random_numbers<double>(n + 32, 0, 1), mesh.moved[axis] = random_numbers<double>(n + 32, 0, 1);
  double seconds = timed(times, [&] { stress_kernel(mesh); });
  print_hash(mesh.pressure), print_hash(mesh.shear);
  return seconds;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run, 5000, 1000); }
