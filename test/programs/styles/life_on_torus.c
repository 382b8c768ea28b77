// Conway's Life with edges that wrap. Idiom: global arrays, neighbours picked by ?:, and a copy back.
#include "hash.h"
#include <string.h>

enum { SIDE = 320 };
static unsigned char cells[SIDE][SIDE], next[SIDE][SIDE];

__attribute__((noinline)) void life_kernel(int n, int generations) {
  while (generations-- > 0) {
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        int up = i == 0 ? n - 1 : i - 1, down = i == n - 1 ? 0 : i + 1;
        int left = j == 0 ? n - 1 : j - 1, right = j == n - 1 ? 0 : j + 1;
        int around = cells[up][left] + cells[up][j] + cells[up][right] + cells[i][left] + cells[i][right] +
                     cells[down][left] + cells[down][j] + cells[down][right];
        next[i][j] = around == 3 || (around == 2 && cells[i][j]);
      }
    memcpy(cells, next, sizeof cells);
  }
}

int main(void) {
  EACH_SIZE(n) {
    for (int i = 0; i < SIDE; i++)
      for (int j = 0; j < SIDE; j++)
        cells[i][j] = next_random() % 3 == 0;
    life_kernel(n, 3 + n % 4);
    print_hash(cells, sizeof cells);
  }
}
