fn main() {
    lory_llvm_build::compile(
        "lory_register",
        &["plugin/register.cpp"],
        "bindings/llvm/bridge".as_ref(),
    );
    // In another version of LLVM some symbols are missing. Bound late, they let the plugin load and say so.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,lazy");
}
