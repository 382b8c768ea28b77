fn main() {
    lory_llvm_build::compile(
        "lory_bridge",
        &[
            "bridge/describe.cpp",
            "bridge/naming.cpp",
            "bridge/queries.cpp",
            "bridge/target.cpp",
            "bridge/costs.cpp",
            "bridge/edit.cpp",
            "bridge/repeat.cpp",
            "bridge/peeling.cpp",
            "bridge/tools.cpp",
            "bridge/workers.cpp",
        ],
        "bridge".as_ref(),
    );
}
