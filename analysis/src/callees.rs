//! What a symbol of a run-time library is for. Only remarks use this: what a call may do follows from its
//! attributes alone.

fn has_prefix(symbol: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| symbol.starts_with(prefix))
}

fn has_part(symbol: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| symbol.contains(part))
}

/// The flag that makes the compiler call `symbol`.
pub fn instrumenting_flag(symbol: &str) -> Option<&'static str> {
    const FLAGS: [(&str, &str); 7] = [
        ("__ubsan_handle_", "-fsanitize=undefined"),
        ("llvm.ubsantrap", "-fsanitize or -ftrapv"),
        ("__sanitizer_", "-fsanitize"),
        ("__cyg_profile_func_", "-finstrument-functions"),
        ("__llvm_profile_", "profiling"),
        ("llvm.instrprof.", "profiling"),
        ("__llvm_gcov_", "--coverage"),
    ];
    let (_, flag) = FLAGS
        .iter()
        .find(|(prefix, _)| symbol.starts_with(prefix))?;
    Some(flag)
}

/// `malloc` and its kin, `new` and `delete`, and what makes a vector grow.
pub fn manages_heap(symbol: &str) -> bool {
    const C: [&str; 6] = [
        "malloc",
        "calloc",
        "realloc",
        "aligned_alloc",
        "posix_memalign",
        "free",
    ];
    const PREFIXES: [&str; 7] = [
        "_Znw",
        "_Zna",
        "_Zdl",
        "_Zda",
        "_FortranAAllocatable",
        "_FortranAPointerAllocate",
        "_FortranAPointerDeallocate",
    ];
    const CONTAINERS: [&str; 4] = [
        "raw_vec",
        "_M_realloc_",
        "_M_default_append",
        "push_back_slow_path",
    ];
    let is_rust = symbol.contains("__rust_") && symbol.contains("alloc");
    C.contains(&symbol) || has_prefix(symbol, &PREFIXES) || has_part(symbol, &CONTAINERS) || is_rust
}

/// Whether `symbol` is what the compiler makes of an OpenMP directive.
pub fn implements_openmp(symbol: &str) -> bool {
    has_prefix(symbol, &["__kmpc_", "GOMP_", "__tgt_"])
        || has_part(symbol, &["omp_outlined", "..omp_par"])
}

/// Whether `symbol` stops the program for a subscript that is out of bounds.
pub fn reports_bad_subscript(symbol: &str) -> bool {
    has_part(
        symbol,
        &[
            "panic_bounds_check",
            "slice_index_fail",
            "_index_len_fail",
            "__throw_out_of_range",
        ],
    )
}

/// Whether `symbol` stops a Rust program that is built with overflow checks.
pub fn reports_overflow(symbol: &str) -> bool {
    has_part(
        symbol,
        &[
            "const_add_overflow",
            "const_sub_overflow",
            "const_mul_overflow",
        ],
    )
}

/// The functions of C and POSIX that loops call and `TargetLibraryInfo` lacks, and those of OpenMP and MPI.
pub fn is_system_function(symbol: &str) -> bool {
    const NAMES: [&str; 22] = [
        "time",
        "clock",
        "timespec_get",
        "getrusage",
        "sleep",
        "usleep",
        "nanosleep",
        "rand",
        "rand_r",
        "srand",
        "random",
        "srandom",
        "drand48",
        "erand48",
        "lrand48",
        "srand48",
        "exit",
        "abort",
        "close",
        "lseek",
        "mmap",
        "munmap",
    ];
    const PREFIXES: [&str; 9] = [
        "__", "clock_", "pthread_", "sched_", "thrd_", "mtx_", "omp_", "MPI_", "mpi_",
    ];
    NAMES.contains(&symbol) || has_prefix(symbol, &PREFIXES)
}

/// Whether the demangled `name` is in the standard library of C++ or Rust.
pub fn is_in_standard_library(name: &str) -> bool {
    let path = name.trim_start_matches(['<', '&', '[']);
    has_prefix(
        path,
        &["std::", "core::", "alloc::", "__gnu_cxx::", "__rustc::"],
    )
}

/// Whether the demangled `name` of a standard library's function shows that it reads or writes a stream.
pub fn does_input_or_output(name: &str) -> bool {
    has_part(
        name,
        &[
            "ostream",
            "istream",
            "::endl",
            "::ctype<",
            "std::io::",
            "core::fmt::",
        ],
    )
}

/// The part of a Fortran program that flang turns into a call to its run-time library.
pub enum FortranConstruct {
    InputOrOutput,
    Assignment,
    /// An intrinsic function that a loop could replace.
    ArrayIntrinsic(&'static str),
    OtherIntrinsic(&'static str),
    Unknown,
}

pub fn fortran_construct(symbol: &str) -> Option<FortranConstruct> {
    const ON_ARRAYS: [&str; 21] = [
        "all",
        "any",
        "count",
        "cshift",
        "dot_product",
        "eoshift",
        "findloc",
        "matmul",
        "maxloc",
        "maxval",
        "minloc",
        "minval",
        "norm2",
        "pack",
        "parity",
        "product",
        "reshape",
        "spread",
        "sum",
        "transpose",
        "unpack",
    ];
    const OTHERS: [&str; 11] = [
        "adjustl",
        "adjustr",
        "cpu_time",
        "date_and_time",
        "modulo",
        "random_number",
        "repeat",
        "stop",
        "system_clock",
        "transfer",
        "trim",
    ];
    let entry = symbol.strip_prefix("_FortranA")?;
    // `dot_product` is `DotProductReal8`: the name in camel case, and perhaps further words.
    let is_called = |intrinsic: &&str| {
        let letters = intrinsic.replace('_', "");
        entry
            .split_at_checked(letters.len())
            .is_some_and(|(name, rest)| {
                name.eq_ignore_ascii_case(&letters) && !rest.starts_with(char::is_lowercase)
            })
    };
    let on_arrays = ON_ARRAYS
        .into_iter()
        .find(is_called)
        .map(FortranConstruct::ArrayIntrinsic);
    let other = OTHERS
        .into_iter()
        .find(is_called)
        .map(FortranConstruct::OtherIntrinsic);
    Some(match on_arrays.or(other) {
        Some(intrinsic) => intrinsic,
        None if entry.starts_with("io") => FortranConstruct::InputOrOutput,
        None if entry.starts_with("Assign") => FortranConstruct::Assignment,
        None => FortranConstruct::Unknown,
    })
}
