//! Generates the safe layer from the ownership annotations in isl's headers.

mod classes;
mod declaration;
mod method;

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use classes::{CLASSES, rust_name};
use declaration::Function;

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::var("DEP_LORY_ISL_DECLARATIONS")?;
    println!("cargo::rerun-if-changed=build");
    let functions = declaration::parse(&fs::read_to_string(path)?);

    let mut code = String::new();
    for class in CLASSES {
        write_class(&mut code, class, &functions)?;
    }
    let mut methods = BTreeMap::<String, String>::new();
    for (owner, method) in functions
        .iter()
        .filter_map(|(name, function)| method::wrap(name, function))
    {
        methods.entry(owner).or_default().push_str(&method);
    }
    for (owner, methods) in methods {
        writeln!(code, "impl {owner} {{\n{methods}}}")?;
    }
    Ok(fs::write(
        Path::new(&env::var("OUT_DIR")?).join("generated.rs"),
        code,
    )?)
}

fn write_class(
    code: &mut String,
    class: &str,
    functions: &BTreeMap<String, Function>,
) -> std::fmt::Result {
    let name = rust_name(class);
    writeln!(
        code,
        "class!({name}, isl_{class}, isl_{class}_copy, isl_{class}_free);"
    )?;
    if functions.contains_key(&format!("isl_{class}_to_str")) {
        writeln!(code, "printable!({name});")?;
    } else {
        writeln!(code, "opaque!({name});")?;
    }
    if let Some(element) = class.strip_suffix("_list") {
        writeln!(code, "list!({name}, {});", rust_name(element))?;
    }
    Ok(())
}
