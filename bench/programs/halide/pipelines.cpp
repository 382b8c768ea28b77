// Two of the workloads as Halide pipelines, for an autoscheduler. Only their runs are timed, at the workloads' sizes.
//
// Arguments: `harris` or `unsharp`; the autoscheduler's name; its library.
#include "../harness/harness.hpp"
#include <Halide.h>

using namespace Halide;

static Var x("x"), y("y");

static Func harris(Func image) {
  Func across, down, xx, yy, xy, score;
  across(x, y) = image(x + 1, y) - image(x - 1, y);
  down(x, y) = image(x, y + 1) - image(x, y - 1);
  xx(x, y) = across(x, y) * across(x, y);
  yy(x, y) = down(x, y) * down(x, y);
  xy(x, y) = across(x, y) * down(x, y);
  auto box = [](Func term) {
    Expr sum = 0.0f;
    for (int tap = 0; tap < 9; tap++)
      sum += term(x + tap % 3 - 1, y + tap / 3 - 1);
    return sum;
  };
  Expr a = box(xx), b = box(yy), c = box(xy);
  score(x, y) = a * b - c * c - 0.04f * (a + b) * (a + b);
  return score;
}

static Func unsharp(Func image) {
  Func across, detail, sharp;
  across(x, y) = 0.25f * (image(x - 1, y) + 2 * image(x, y) + image(x + 1, y));
  detail(x, y) = image(x, y) - 0.25f * (across(x, y - 1) + 2 * across(x, y) + across(x, y + 1));
  sharp(x, y) = image(x, y) + select(abs(detail(x, y)) > 0.05f, 1.5f * detail(x, y), 0.0f);
  return sharp;
}

int main(int, char **argv) {
  constexpr int width = 3000, height = 2160;
  bool is_harris = std::strcmp(argv[1], "harris") == 0;
  int border = is_harris ? 2 : 1, frames = is_harris ? 4 : 8;
  auto pixels = random_numbers<float>(width * height, -0.5, 0.5);
  Buffer<float> result(width - 2 * border, height - 2 * border);
  result.set_min(border, border);
  ImageParam image(Float(32), 2);
  image.set(Buffer<float>(pixels.data(), width, height));
  image.set_estimates({{0, width}, {0, height}});
  Func output = is_harris ? harris(image) : unsharp(image);
  output.set_estimates({{border, result.width()}, {border, result.height()}});

  load_plugin(argv[3]);
  Pipeline pipeline(output);
  pipeline.apply_autoscheduler(get_host_target(), {argv[2], {{"parallelism", "1"}}});
  pipeline.realize(result);
  return std::fprintf(stderr, "time: %.6f\n", timed(frames, [&] { pipeline.realize(result); })) < 0;
}
