//! Wraps one C function as a Rust method.
//!
//! A method first does all that can fail, and only then gives up its arguments, so nothing leaks.

use crate::classes;
use crate::declaration::{Declarator, Function, Ownership};

/// The methods that are wrapped, for each type that has them. Annotations say who owns what, but not what a function
/// takes on trust, so read isl's source before adding a name: it must check its positions and sizes.
const METHODS: &str = include_str!("methods.txt");

/// isl's matrices are an internal type, whose constructors multiply sizes unchecked. Lory only reads them.
const MATRIX_METHODS: [&str; 3] = ["rows", "cols", "get_element_val"];

/// Names of `int` parameters that are positions or counts.
const POSITIONS: &[&str] = &[
    "col",
    "depth",
    "dst_col",
    "first",
    "generation",
    "index",
    "n",
    "pos",
    "pos1",
    "pos2",
    "row",
    "src_col",
];

const KEYWORDS: &[&str] = &[
    "box", "else", "fn", "for", "if", "in", "loop", "match", "mod", "move", "ref", "type",
];

const ENUMS: &[(&str, &str)] = &[
    ("isl_ast_expr_op_type", "AstOp"),
    ("isl_ast_expr_type", "AstExprType"),
    ("isl_ast_loop_type", "AstLoopType"),
    ("isl_ast_node_type", "AstNodeType"),
    ("isl_schedule_node_type", "ScheduleNodeType"),
];

/// What one parameter contributes to each part of a method.
struct Parameter {
    signature: String,
    /// A statement that converts the argument.
    conversion: Option<String>,
    /// An expression for the context that the argument belongs to.
    context: Option<String>,
    argument: String,
}

/// The owning type and the method's source, if the function can be called safely.
pub fn wrap(c_name: &str, function: &Function) -> Option<(String, String)> {
    let (owner, name) = classes::split_function(c_name)?;
    let name = identifier(name);
    if !METHODS.lines().any(|listed| listed == name)
        || owner == "Mat" && !MATRIX_METHODS.contains(&&*name)
    {
        return None;
    }
    let (result, finish) = result(&function.result)?;
    let (first, others) = function.parameters.split_first()?;
    let mut parameters = vec![receiver(&owner, first).or_else(|| parameter(first))?];
    parameters.extend(others.iter().map(parameter).collect::<Option<Vec<_>>>()?);

    let join = |part: fn(&Parameter) -> Option<&str>, separator| {
        parameters
            .iter()
            .filter_map(part)
            .collect::<Vec<_>>()
            .join(separator)
    };
    let signature = join(|p| Some(&p.signature), ", ");
    let conversions = join(|p| p.conversion.as_deref(), " ");
    let arguments = join(|p| Some(&p.argument), ", ");
    let contexts: Vec<_> = parameters
        .iter()
        .filter_map(|p| p.context.as_deref())
        .collect();
    let context = match contexts.split_first()? {
        (only, []) => format!("{only}.clone()"),
        (first, others) => format!("{first}.shared_with(&[{}])?", others.join(", ")),
    };
    let method = format!(
        "    /// `{c_name}`
    pub fn {name}({signature}) -> Result<{result}> {{
        {conversions} let ctx = {context};
        unsafe {{ ctx.{finish}(sys::{c_name}({arguments})) }}
    }}\n"
    );
    Some((owner, method))
}

/// The Rust type, and the method of `Ctx` that checks and converts the C value.
fn result(declarator: &Declarator) -> Option<(String, &'static str)> {
    let given = declarator.ownership == Some(Ownership::Give);
    let (rust_type, finish) = match declarator.c_type.as_str() {
        "isl_bool" => ("bool", "boolean"),
        "isl_stat" => ("()", "status"),
        "isl_size" => ("usize", "size"),
        "int" => ("i32", "checked"),
        "long" => ("i64", "checked"),
        "uint32_t" => ("u32", "checked"),
        "double" => ("f64", "checked"),
        "const char *" => ("Option<String>", "kept_text"),
        "char *" if given => ("String", "given_text"),
        pointer if given => return Some((classes::of_pointer(pointer)?, "object")),
        other => (enumeration(other)?, "variant"),
    };
    Some((rust_type.to_owned(), finish))
}

fn receiver(owner: &str, declarator: &Declarator) -> Option<Parameter> {
    let is_of_owner = classes::of_pointer(&declarator.c_type).is_some_and(|class| class == owner);
    let (signature, context, argument) = match declarator.ownership {
        Some(Ownership::Take) if is_of_owner => ("self", "self.ctx()", "self.0.into_raw()"),
        Some(Ownership::Keep) if is_of_owner => ("&self", "self.ctx()", "self.0.as_raw()"),
        _ if owner == "Ctx" && declarator.c_type == "isl_ctx *" => {
            ("&self", "self", "self.as_raw()")
        }
        _ => return None,
    };
    Some(Parameter {
        signature: signature.to_owned(),
        conversion: None,
        context: Some(context.to_owned()),
        argument: argument.to_owned(),
    })
}

fn parameter(declarator: &Declarator) -> Option<Parameter> {
    let name = identifier(&declarator.name.to_lowercase());
    let plain = |rust_type: &str, access: &str| Parameter {
        signature: format!("{name}: {rust_type}"),
        conversion: None,
        context: None,
        argument: format!("{name}{access}"),
    };
    let converted = |rust_type: &str, value: String, access: &str| Parameter {
        conversion: Some(format!("let {name} = {value};")),
        ..plain(rust_type, access)
    };
    let position = format!("position({name})?");
    Some(match (declarator.c_type.as_str(), declarator.ownership) {
        ("isl_ctx *", _) => Parameter {
            context: Some(name.clone()),
            ..plain("&Ctx", ".as_raw()")
        },
        ("const char *", _) => converted("&str", format!("c_string({name})?"), ".as_ptr()"),
        ("unsigned", _) => converted("usize", position, ".cast_unsigned()"),
        ("int", _) if POSITIONS.contains(&name.as_str()) => converted("usize", position, ""),
        ("int", _) => plain("i32", ""),
        ("long", _) => plain("i64", ""),
        ("unsigned long", _) => plain("u64", ""),
        ("isl_dim_type", _) => plain("Dim", ".to_raw()"),
        (other, None) => plain(enumeration(other)?, " as i32"),
        (pointer, Some(ownership)) => {
            let class = classes::of_pointer(pointer)?;
            let object = match ownership {
                Ownership::Take => converted(
                    &format!("impl Into<{class}>"),
                    format!("{name}.into()"),
                    ".0.into_raw()",
                ),
                Ownership::Keep => plain(&format!("&{class}"), ".0.as_raw()"),
                Ownership::Give => return None,
            };
            Parameter {
                context: Some(format!("{name}.ctx()")),
                ..object
            }
        }
    })
}

fn enumeration(c_type: &str) -> Option<&'static str> {
    ENUMS
        .iter()
        .find(|(c_name, _)| *c_name == c_type)
        .map(|(_, rust_name)| *rust_name)
}

fn identifier(name: &str) -> String {
    if KEYWORDS.contains(&name) {
        format!("{name}_")
    } else {
        name.to_owned()
    }
}
