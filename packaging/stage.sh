#!/bin/sh
# stage.sh PREFIX VERSION: adds to a prefix that has bin/lory all that every package holds besides the binaries.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
version=$2
cd "$1"

for compiler in cc c++ fc; do
  ln -s lory "bin/lory-$compiler"
done

mkdir -p share/bash-completion/completions share/zsh/vendor-completions share/fish/vendor_completions.d
bin/lory completions bash > share/bash-completion/completions/lory
bin/lory completions zsh > share/zsh/vendor-completions/_lory
bin/lory completions fish > share/fish/vendor_completions.d/lory.fish

mkdir -p share/man/man1
bin/lory manual share/man/man1
gzip --best --no-name share/man/man1/lory*.1

mkdir -p lib/cmake/Lory
for file in "$root"/packaging/cmake/*; do
  sed "s/@VERSION@/$version/" "$file" > "lib/cmake/Lory/${file##*/}"
done

mkdir -p share/doc/lory
cp -R "$root/README.md" "$root/CHANGELOG.md" "$root/LICENSE" "$root/docs" share/doc/lory
{
  cat "$root/packaging/copyright"
  printf '\nThese crates are linked too. Their notices follow the list.\n\n'
  (cd "$root" && cargo run --quiet --release --locked --package=lory-notices)
} > share/doc/lory/copyright
