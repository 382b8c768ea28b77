fn main() {
    println!("cargo::rerun-if-changed=bindings/llvm/bridge/bridge.h");
    lory_llvm_build::compile("lory_register", &["plugin/register.cpp"]);
}
