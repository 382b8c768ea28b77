fn main() {
    lory_llvm_build::compile(
        "lory_bridge",
        &[
            "bridge/describe.cpp",
            "bridge/naming.cpp",
            "bridge/queries.cpp",
            "bridge/edit.cpp",
            "bridge/peeling.cpp",
            "bridge/tools.cpp",
            "bridge/workers.cpp",
        ],
        "bridge".as_ref(),
    );
}
