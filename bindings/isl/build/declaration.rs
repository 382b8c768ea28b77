//! Reads function declarations from isl's preprocessed headers.

use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq)]
pub enum Ownership {
    Give,
    Take,
    Keep,
}

/// A parameter, or a function together with its result type.
pub struct Declarator {
    pub ownership: Option<Ownership>,
    /// Tokens joined by single spaces, without `struct` and `enum`: `const char *`.
    pub c_type: String,
    pub name: String,
}

pub struct Function {
    pub result: Declarator,
    pub parameters: Vec<Declarator>,
}

/// The functions by name. Those with callbacks and the deprecated ones are left out, since both
/// have nested parentheses.
pub fn parse(headers: &str) -> BTreeMap<String, Function> {
    let functions = headers.split(';').filter_map(parse_function);
    functions
        .map(|function| (function.result.name.clone(), function))
        .collect()
}

fn parse_function(text: &str) -> Option<Function> {
    let (head, parameters) = text.trim().strip_suffix(')')?.split_once('(')?;
    if parameters.contains('(') {
        return None;
    }
    let parameters = parameters
        .split(',')
        .map(parse_declarator)
        .collect::<Option<_>>()?;
    Some(Function {
        result: parse_declarator(head)?,
        parameters,
    })
}

fn parse_declarator(text: &str) -> Option<Declarator> {
    let text = text.replace('*', " * ");
    let mut ownership = None;
    let mut tokens = Vec::new();
    for token in text.split_whitespace() {
        match token {
            "__isl_give" => ownership = Some(Ownership::Give),
            "__isl_take" => ownership = Some(Ownership::Take),
            "__isl_keep" => ownership = Some(Ownership::Keep),
            "struct" | "enum" => {}
            _ => tokens.push(token),
        }
    }
    let name = tokens.pop()?.to_owned();
    Some(Declarator {
        ownership,
        c_type: tokens.join(" "),
        name,
    })
}
