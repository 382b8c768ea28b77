#include "data.h"
#include "jpeglib.h"

enum { WIDTH = 333, HEIGHT = 251 };
static const J_DCT_METHOD methods[] = {JDCT_ISLOW, JDCT_IFAST, JDCT_FLOAT};

static void decode(unsigned char *file, unsigned long bytes, int variant) {
  struct jpeg_error_mgr errors;
  struct jpeg_decompress_struct job = {.err = jpeg_std_error(&errors)};
  jpeg_create_decompress(&job);
  jpeg_mem_src(&job, file, bytes);
  jpeg_read_header(&job, TRUE);
  job.dct_method = methods[variant % 3];
  job.scale_num = variant % 2 ? 8 : 1 + variant / 2 % 16, job.scale_denom = 8;
  job.do_fancy_upsampling = variant % 5 != 0;
  job.quantize_colors = variant % 4 == 3, job.two_pass_quantize = variant % 8 == 3;
  job.dither_mode = variant % 3;
  jpeg_start_decompress(&job);
  size_t stride = job.output_width * job.output_components;
  unsigned char *pixels = malloc(stride * job.output_height);
  while (job.output_scanline < job.output_height)
    jpeg_read_scanlines(&job, &(JSAMPROW){pixels + stride * job.output_scanline}, 1);
  show("decoded", pixels, stride * job.output_height);
}

int main(void) {
  unsigned char *pixels = picture(WIDTH, HEIGHT, 3);
  for (int variant = 0; variant < 36; variant++) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct job = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&job);
    unsigned char *file = NULL;
    unsigned long bytes = 0;
    jpeg_mem_dest(&job, &file, &bytes);
    job.image_width = WIDTH, job.image_height = HEIGHT, job.input_components = 3, job.in_color_space = JCS_RGB;
    jpeg_c_set_int_param(&job, JINT_COMPRESS_PROFILE, variant % 2 ? JCP_FASTEST : JCP_MAX_COMPRESSION);
    jpeg_set_defaults(&job);
    jpeg_set_quality(&job, 25 + 2 * variant, TRUE);
    job.dct_method = methods[variant % 3];
    job.smoothing_factor = variant % 5 == 0 ? 30 : 0;
    job.comp_info[0].h_samp_factor = 1 + variant / 2 % 3, job.comp_info[0].v_samp_factor = 1 + variant / 6 % 2;
    if (variant % 14 == 7)
      job.arith_code = TRUE, job.optimize_coding = FALSE;
    jpeg_start_compress(&job, TRUE);
    while (job.next_scanline < HEIGHT)
      jpeg_write_scanlines(&job, &(JSAMPROW){pixels + 3 * WIDTH * job.next_scanline}, 1);
    jpeg_finish_compress(&job);
    show("encoded", file, bytes);
    decode(file, bytes, variant);
    decode(file, bytes, variant + 1);
  }
}
