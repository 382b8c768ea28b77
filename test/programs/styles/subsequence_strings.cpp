// The longest common subsequence of two strings. Idiom: std::string, a vector of vectors, and int counters
// that are compared with sizes.
#include "hash.h"
#include <algorithm>
#include <string>
#include <vector>

[[gnu::noinline]] int subsequence_kernel(const std::string &a, const std::string &b,
                                         std::vector<std::vector<int>> &length) {
  for (int i = 1; i <= (int)a.size(); i++)
    for (int j = 1; j <= (int)b.size(); j++)
      if (a[i - 1] == b[j - 1])
        length[i][j] = length[i - 1][j - 1] + 1;
      else
        length[i][j] = std::max(length[i - 1][j], length[i][j - 1]);
  return length.back().back();
}

int main() {
  EACH_SIZE(n) {
    std::string a(n, 0), b(n + 5, 0);
    for (auto *text : {&a, &b})
      std::generate(text->begin(), text->end(), [] { return "ACGT"[next_random() % 4]; });
    std::vector length(n + 1, std::vector<int>(n + 6));
    printf("%d\n", subsequence_kernel(a, b, length));
    print_hash(length[n / 2].data(), (n + 6) * sizeof(int));
  }
}
