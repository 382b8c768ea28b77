#define cimg_display 0
#include <CImg.h>

#include "data.h"

using Image = cimg_library::CImg<float>;

static void print(const char *name, const Image &image) { show(name, image.data(), image.size() * sizeof(float)); }

int main() {
  const int width = 203, height = 151;
  Image image = cimg_library::CImg<unsigned char>(picture(width, height, 3), 3, width, height).permute_axes("yzcx");
  print("blur", image.get_blur(2.5f));
  print("box", image.get_blur_box(5));
  print("median", image.get_blur_median(3));
  print("erode", image.get_erode(5));
  print("gradient", image.get_gradient("xy").get_append('c'));
  print("mirror", image.get_mirror('y').transpose());
  print("resize", image.get_resize(301, 97, 1, 3, 3));
  print("crop", image.get_crop(-5, 9, 120, 170, 2));
  print("norm", image.get_norm());
  print("histogram", image.get_equalize(256));
  print("haar", image.get_crop(0, 0, 127, 127).haar());
  print("product", image.get_channel(0) * image.get_channel(1).transpose());
}
