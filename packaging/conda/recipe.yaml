# For rattler-build. `cargo xtask dist --conda` builds it; variants.yaml lists the versions of LLVM.
context:
  version: "0.1.0"

package:
  name: lory
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  string: llvm${{ llvm }}_0
  skip: not linux
  script:
    - export LLVM_CONFIG="$PREFIX/bin/llvm-config" LIBCLANG_PATH="$BUILD_PREFIX/lib" CARGO_INCREMENTAL=0
    - export BINDGEN_EXTRA_CLANG_ARGS="--sysroot=$CONDA_BUILD_SYSROOT"
    # conda's flags would displace those in .cargo/config.toml.
    - export RUSTFLAGS="${CARGO_BUILD_RUSTFLAGS:-} -Crelro-level=partial -L$PREFIX/lib"
    - unset CARGO_BUILD_TARGET
    - cargo build --release --locked --package=lory --package=lory-cli --no-default-features
    - install -Ds -m644 --strip-program="$STRIP" target/release/liblory.so "$PREFIX/lib/lory/${{ llvm }}/liblory.so"
    - install -Ds --strip-program="$STRIP" target/release/lory "$PREFIX/bin/lory"
    - sh packaging/stage.sh "$PREFIX" ${{ version }}
    - cp "$PREFIX/share/doc/lory/copyright" NOTICES

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - rust >=1.95
    # For bindgen.
    - clang-${{ llvm }}
    - libclang13
  host:
    - llvmdev ${{ llvm }}.*
    # The llvm-sys crate names it to the linker, which then finds no use for it.
    - libffi
  # The plugin takes LLVM from the compiler that loads it.
  ignore_run_exports:
    from_package:
      - llvmdev
      - libffi
  run:
    - clang ${{ llvm }}.*
    - clangxx ${{ llvm }}.*
    - lld ${{ llvm }}.*

tests:
  - script:
      - lory doctor

about:
  summary: A polyhedral loop optimizer for LLVM, loaded as a pass plugin
  license: Apache-2.0 WITH LLVM-exception AND MIT
  license_file:
    - LICENSE
    - NOTICES
