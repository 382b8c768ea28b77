//! The isl types that get a Rust type, and how they are named.

/// Without the `isl_` prefix. A function that mentions any other object type is left out.
pub const CLASSES: &[&str] = &[
    "aff",
    "aff_list",
    "ast_build",
    "ast_expr",
    "ast_expr_list",
    "ast_node",
    "ast_node_list",
    "basic_map",
    "basic_map_list",
    "basic_set",
    "basic_set_list",
    "constraint",
    "constraint_list",
    "id",
    "id_list",
    "local_space",
    "map",
    "map_list",
    "mat",
    "multi_aff",
    "multi_id",
    "multi_pw_aff",
    "multi_union_pw_aff",
    "multi_val",
    "point",
    "pw_aff",
    "pw_aff_list",
    "pw_multi_aff",
    "pw_multi_aff_list",
    "schedule",
    "schedule_constraints",
    "schedule_node",
    "set",
    "set_list",
    "space",
    "union_access_info",
    "union_flow",
    "union_map",
    "union_map_list",
    "union_pw_aff",
    "union_pw_aff_list",
    "union_pw_multi_aff",
    "union_pw_multi_aff_list",
    "union_set",
    "union_set_list",
    "val",
    "val_list",
];

/// `union_map` becomes `UnionMap`.
pub fn rust_name(class: &str) -> String {
    class
        .split('_')
        .map(|word| word[..1].to_uppercase() + &word[1..])
        .collect()
}

/// The Rust type for a C pointer type such as `isl_set *`.
pub fn of_pointer(c_type: &str) -> Option<String> {
    let class = c_type.strip_prefix("isl_")?.strip_suffix(" *")?;
    CLASSES.contains(&class).then(|| rust_name(class))
}

/// Splits a function's name into its Rust type and its method name.
pub fn split_function(name: &str) -> Option<(String, &str)> {
    if let Some(option) = name.strip_prefix("isl_options_") {
        // The error handling depends on `on_error` staying as the context set it.
        return (!option.ends_with("on_error")).then(|| ("Ctx".to_owned(), option));
    }
    // `extras.rs` has these.
    let name = name
        .strip_prefix("isl_")
        .filter(|name| !["set_coalesce", "map_coalesce"].contains(name))?;
    let splits = CLASSES
        .iter()
        .filter_map(|class| Some((class, name.strip_prefix(class)?.strip_prefix('_')?)));
    splits
        .max_by_key(|(class, _)| class.len())
        .map(|(class, method)| (rust_name(class), method))
}
