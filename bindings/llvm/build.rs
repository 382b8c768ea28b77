fn main() {
    println!("cargo::rerun-if-changed=bridge/bridge.h");
    lory_llvm_build::compile(
        "lory_bridge",
        &[
            "bridge/describe.cpp",
            "bridge/queries.cpp",
            "bridge/edit.cpp",
            "bridge/peeling.cpp",
            "bridge/tools.cpp",
            "bridge/workers.cpp",
        ],
    );
}
