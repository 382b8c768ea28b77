#define STB_DXT_IMPLEMENTATION
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_PERLIN_IMPLEMENTATION
#include <string.h>

#include <stb/stb_dxt.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>
#include <stb/stb_perlin.h>

#include "data.h"

enum { WIDTH = 311, HEIGHT = 207 };
static unsigned char file[1 << 21];
static int file_bytes;

static void append(void *unused, void *data, int bytes) {
  memcpy(file + file_bytes, data, bytes);
  file_bytes += bytes;
}

static void read_back(const char *format) {
  show(format, file, file_bytes);
  for (int channels = 1; channels <= 4; channels++) {
    int width, height;
    stbi_set_flip_vertically_on_load(channels % 2);
    unsigned char *pixels = stbi_load_from_memory(file, file_bytes, &width, &height, NULL, channels);
    float *reals = stbi_loadf_from_memory(file, file_bytes, &width, &height, NULL, channels);
    REQUIRE(pixels && reals);
    show("bytes", pixels, width * height * channels);
    show("reals", reals, width * height * channels * sizeof(float));
  }
  file_bytes = 0;
}

int main(void) {
  for (int channels = 1; channels <= 4; channels++) {
    unsigned char *pixels = picture(WIDTH, HEIGHT, channels);
    stbi_write_png_to_func(append, NULL, WIDTH, HEIGHT, channels, pixels, 0), read_back("png");
    stbi_write_jpg_to_func(append, NULL, WIDTH, HEIGHT, channels, pixels, 24 * channels), read_back("jpeg");
    stbi_write_bmp_to_func(append, NULL, WIDTH, HEIGHT, channels, pixels), read_back("bmp");
    stbi_write_tga_to_func(append, NULL, WIDTH, HEIGHT, channels, pixels), read_back("tga");
    for (int side = 90; side < 600; side += 400) {
      REQUIRE(stbir_resize_uint8(pixels, WIDTH, HEIGHT, 0, file, side, side, 0, channels));
      show("resized", file, side * side * channels);
    }
    for (int block = 0; block < 500; block++)
      stb_compress_dxt_block(file + 16 * block, pixels + 64 * block, 1, STB_DXT_HIGHQUAL);
    show("dxt", file, 16 * 500);
  }
  static float noise[64][64];
  for (int y = 0; y < 64; y++)
    for (int x = 0; x < 64; x++)
      noise[y][x] = stb_perlin_fbm_noise3(x / 9.f, y / 9.f, 0.5f, 2, 0.5f, 4);
  show("noise", noise, sizeof noise);
}
