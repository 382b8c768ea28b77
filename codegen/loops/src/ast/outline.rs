//! The new loops as a user would write them: in the source's names, and with each register tile as the
//! plain loops that it stands for.

use std::collections::BTreeMap;
use std::rc::Rc;

use isl::Result;
use itertools::Itertools;
use lory_scop::dependences::Dependences;
use lory_scop::plan::{Kernel, Loop, Mode, Plan, ScheduleDim, TileDim, TileThreads, Tiles, Tree};
use lory_scop::{Atom, Expr, IrValue, LocalId, Names, Node, NodeId, Scop, StmtId, Var};

use super::Builder;
use super::scope::Scope;
use crate::Target;
use crate::code::{Code, For, Place, Run};

/// A longer value is shown as the list of what it reads.
const MAX_VALUE_CHARS: usize = 160;

/// `input` names a value from before the region.
pub fn outline(
    scop: &Scop,
    dependences: &Dependences,
    plan: &Plan,
    target: Target,
    input: &dyn Fn(IrValue) -> String,
) -> Result<String> {
    let plain = Plan {
        tree: without_kernels(&plan.tree),
        ..plan.clone()
    };
    let mut builder = Builder::new(scop, dependences, &plain, target)?;
    let code = builder.scan(
        &plain.tree,
        &Scope::outermost(scop, &plan.conditions, true)?,
    )?;
    let mut writer = Writer {
        builder,
        plan,
        input,
        locals: BTreeMap::new(),
        lines: Vec::new(),
        depth: 0,
    };
    writer.code(&code);
    Ok(writer.lines.join("\n"))
}

fn without_kernels(tree: &Rc<Tree>) -> Rc<Tree> {
    Rc::new(match &**tree {
        Tree::Statement(_) => return tree.clone(),
        Tree::Sequence(parts) => Tree::Sequence(parts.iter().map(without_kernels).collect()),
        Tree::Loop(inner) => Tree::Loop(Loop {
            body: without_kernels(&inner.body),
            ..inner.clone()
        }),
        Tree::Tiles(tiles) => Tree::Tiles(Tiles {
            body: without_kernels(&tiles.body),
            ..tiles.clone()
        }),
        Tree::Kernel(Kernel {
            rows,
            columns,
            depth,
            threads,
            edge,
            ..
        }) => {
            let blocks = columns.iter().flat_map(|columns| {
                let block = |dim: &ScheduleDim, size| TileDim {
                    schedule: dim.clone(),
                    size,
                };
                [
                    block(depth, columns.depth_block),
                    block(&rows.schedule, columns.row_block),
                    columns.dim.clone(),
                ]
            });
            let dims = blocks.chain([rows.clone()]).collect_vec();
            let threads = if *threads {
                TileThreads::Along(dims.len() - 2)
            } else {
                TileThreads::None
            };
            // Only the edge has an order that suits several statements.
            let alone = columns
                .as_ref()
                .zip(edge.statements().into_iter().exactly_one().ok());
            let body = alone.map_or(edge.clone(), |(columns, id)| {
                [depth, &rows.schedule, &columns.dim.schedule]
                    .into_iter()
                    .rfold(Rc::new(Tree::Statement(id)), |body, dim| {
                        Rc::new(Tree::Loop(Loop {
                            schedule: dim.clone(),
                            mode: Mode::Sequential,
                            threads: false,
                            body,
                        }))
                    })
            });
            Tree::Tiles(Tiles {
                dims,
                threads,
                body,
            })
        }
    })
}

struct Writer<'a> {
    builder: Builder<'a>,
    plan: &'a Plan,
    input: &'a dyn Fn(IrValue) -> String,
    /// The variables of the loops around the next line.
    locals: BTreeMap<LocalId, String>,
    lines: Vec<String>,
    depth: usize,
}

impl Names for Writer<'_> {
    fn var(&self, var: Var) -> String {
        let name = if let Var::Local(id) = var {
            self.locals.get(&id)
        } else {
            None
        };
        name.cloned()
            .unwrap_or_else(|| self.builder.scop.source_name(var))
    }
}

impl Writer<'_> {
    fn line(&mut self, text: String) {
        self.lines
            .push(format!("{}{text}", "  ".repeat(self.depth)));
    }

    fn under(&mut self, head: String, comment: &str, body: &Code) {
        let needs_braces = body.children().len() > 1 && !matches!(body, Code::If(..));
        let comment = if comment.is_empty() {
            String::new()
        } else {
            format!("  // {comment}")
        };
        self.line(format!(
            "{head}{}{comment}",
            if needs_braces { " {" } else { "" }
        ));
        self.depth += 1;
        self.code(body);
        self.depth -= 1;
        if needs_braces {
            self.line("}".into());
        }
    }

    fn code(&mut self, code: &Code) {
        match code {
            Code::Block(parts) => parts.iter().for_each(|part| self.code(part)),
            Code::Declare(_, body) => self.code(body),
            Code::Let(var, value) | Code::Set(var, value) => {
                self.locals.remove(var);
                self.line(format!(
                    "{} = {};",
                    self.var(Var::Local(*var)),
                    self.expr(value)
                ))
            }
            Code::If(condition, then, otherwise) => {
                self.under(format!("if ({})", self.cond(condition)), "", bare(then));
                if !otherwise.is_empty() {
                    self.under("else".into(), "", bare(otherwise));
                }
            }
            Code::For(inner) => self.write_loop(inner),
            Code::Run(run) => self.line(self.statement(run)),
            Code::Prefetch(_) | Code::Combine(_) => {}
        }
    }

    fn write_loop(&mut self, inner: &For) {
        let scop = self.builder.scop;
        let dim = inner.tiled.as_ref().unwrap_or(&inner.schedule);
        let deepest = dim
            .iter()
            .max_by_key(|(id, _)| scop.statements[**id].loops.len());
        let along = deepest
            .map(|(_, expr)| scop.in_source_terms(expr))
            .unwrap_or_default();
        let counters = along
            .vars()
            .into_iter()
            .filter(|var| var.is_counter())
            .map(|var| self.var(var));
        let stem = Some(counters.format("_").to_string()).filter(|stem| !stem.is_empty());
        let stem = stem.unwrap_or("step".into());
        let is_plain = along.as_var().is_some() || along.is_zero();
        let stem = if is_plain || stem.contains('_') {
            stem
        } else {
            format!("{stem}'")
        };
        let suffixes: &[&str] = match (&inner.tiled, self.has_finer_tiles(inner)) {
            (None, _) => &[""],
            (Some(_), true) => &["_block"],
            (Some(_), false) => &["_tile"],
        };
        let numbered = (2..).map(|number| format!("{stem}{}{number}", suffixes[0]));
        let mut names = suffixes
            .iter()
            .map(|suffix| format!("{stem}{suffix}"))
            .chain(numbered);
        let name = names
            .find(|name| !self.locals.values().contains(name))
            .expect("the numbers do not end");

        let notes = [
            (!is_plain).then(|| format!("along {}", self.expr(&along))),
            inner.threads.is_some().then(|| "on threads".into()),
            match inner.mode {
                Mode::Sequential => None,
                Mode::Jammed { copies } => Some(format!("{copies} iterations interleaved")),
                Mode::Vector { lanes, .. } => Some(format!("vectors of {lanes}")),
            },
            deepest.and_then(|(&id, _)| self.register_tile(inner, id)),
        ];
        self.locals.insert(inner.var, name.clone());
        let step = if inner.step == 1 {
            "++".into()
        } else {
            format!(" += {}", inner.step)
        };
        let (first, last) = (without_repeats(&inner.first), without_repeats(&inner.last));
        let end = match &last + 1 {
            past if past.constant_term().abs() <= last.constant_term().abs() => {
                format!("< {}", self.expr(&past))
            }
            _ => format!("<= {}", self.expr(&last)),
        };
        let head = format!(
            "for ({name} = {}; {name} {end}; {name}{step})",
            self.expr(&first)
        );
        self.under(head, &notes.iter().flatten().join(", "), bare(&inner.body));
        self.locals.remove(&inner.var);
    }

    fn has_finer_tiles(&self, outer: &For) -> bool {
        outer
            .body
            .any(&|code| matches!(code, Code::For(inner) if inner.tiled == outer.tiled))
    }

    /// What is special about the tiles of `inner`, if they are those of a kernel.
    fn register_tile(&self, inner: &For, id: StmtId) -> Option<String> {
        let kernel = self
            .plan
            .tree
            .path(id)
            .into_iter()
            .find_map(|node| match node {
                Tree::Kernel(kernel) => Some(kernel),
                _ => None,
            })?;
        let cuts_rows = inner.tiled.as_ref()?.get(&id) == kernel.rows.schedule.get(&id)
            && !self.has_finer_tiles(inner);
        cuts_rows.then(|| match &kernel.columns {
            Some(columns) => {
                let (rows, length) = (kernel.rows.size, columns.dim.size);
                format!(
                    "{rows}x{length} results at once, in vectors of {}",
                    columns.lanes
                )
            }
            None => {
                let step = self.builder.scop.source_text(&kernel.depth[&id]);
                format!(
                    "{} iterations interleaved, in step along {step}",
                    kernel.rows.size
                )
            }
        })
    }

    fn statement(&self, run: &Run) -> String {
        let mut values: Vec<String> = Vec::new();
        let mut effects = Vec::new();
        for (index, node) in run.body.iter().enumerate() {
            let of = |id: &NodeId| values[id.0].as_str();
            let mut text = match node {
                Node::Input(value, _) => (self.input)(*value),
                Node::Index(expr, _) => self.grouped(expr),
                Node::Load { place, .. } | Node::Touch { place, .. } => self.place(place),
                Node::Store {
                    place,
                    value,
                    guard,
                    ..
                } => {
                    let guard = guard.map_or(String::new(), |guard| {
                        format!("if ({}) ", ungrouped(of(&guard)))
                    });
                    format!("{guard}{} = {};", self.place(place), ungrouped(of(value)))
                }
                Node::Apply {
                    operation,
                    operands,
                    ..
                } => applied(
                    &self.builder.scop.operations[*operation].name,
                    &operands.iter().map(of).collect_vec(),
                ),
                Node::Select {
                    condition,
                    then,
                    otherwise,
                } => applied("select", &[condition, then, otherwise].map(of)),
                Node::Equal(a, b) => format!("({} == {})", of(a), of(b)),
                Node::Reinterpret(bits, _) => of(bits).into(),
            };
            if matches!(node, Node::Store { .. }) {
                effects.push(text.clone());
            } else if text.len() > MAX_VALUE_CHARS {
                let needed = lory_scop::prune(&run.body, |id, _| id.0 == index);
                let arrays = needed
                    .iter()
                    .filter_map(Node::place)
                    .map(|place| self.array_name(place));
                text = format!("f({})", arrays.unique().format(", "));
            }
            values.push(text);
        }
        if effects.is_empty() {
            format!("{};", values.pop().unwrap_or_default())
        } else {
            effects.join(" ")
        }
    }

    fn grouped(&self, expr: &Expr) -> String {
        if expr.terms().len() > 1 {
            format!("({})", self.expr(expr))
        } else {
            self.expr(expr)
        }
    }

    fn array_name(&self, place: &Place) -> &str {
        let holder = || {
            self.builder
                .storage
                .registers
                .iter()
                .find(|(_, id)| place.register() == Some(**id))
        };
        let array = place.array().or_else(|| Some(*holder()?.0));
        array.map_or("scratch", |array| {
            self.builder.scop.arrays[array].source_name()
        })
    }

    fn place(&self, place: &Place) -> String {
        let subscripts = place
            .exprs()
            .iter()
            .map(|subscript| format!("[{}]", self.expr(subscript)))
            .join("");
        let unknown = if matches!(place, Place::Anywhere { .. }) {
            "[...]"
        } else {
            ""
        };
        format!("{}{subscripts}{unknown}", self.array_name(place))
    }
}

/// Drops the terms of a nested minimum or maximum that another one makes needless.
fn without_repeats(bound: &Expr) -> Expr {
    fn gather(expr: &Expr, is_minimum: bool, terms: &mut Vec<Expr>) {
        match (only_atom(expr), is_minimum) {
            (Some(Atom::Min(a, b)), true) | (Some(Atom::Max(a, b)), false) => {
                gather(a, is_minimum, terms);
                gather(b, is_minimum, terms);
            }
            _ => terms.push(without_repeats(expr)),
        }
    }
    let Some(atom @ (Atom::Min(..) | Atom::Max(..))) = only_atom(bound) else {
        return bound.clone();
    };
    let (is_minimum, mut terms) = (matches!(atom, Atom::Min(..)), Vec::new());
    gather(bound, is_minimum, &mut terms);
    let beats = |a: &Expr, b: &Expr| {
        (a - b)
            .as_constant()
            .is_some_and(|gap| gap != 0 && (gap < 0) == is_minimum)
    };
    let kept = terms
        .iter()
        .filter(|term| !terms.iter().any(|other| beats(other, term)))
        .unique()
        .cloned();
    kept.reduce(if is_minimum {
        Expr::min_of
    } else {
        Expr::max_of
    })
    .unwrap_or_default()
}

fn only_atom(expr: &Expr) -> Option<&Atom> {
    let [term] = expr.terms() else { return None };
    term.factors
        .iter()
        .exactly_one()
        .ok()
        .filter(|_| term.coefficient == 1)
}

fn bare(code: &Code) -> &Code {
    if let Code::Declare(_, body) = code {
        bare(body)
    } else {
        code
    }
}

/// Without the parentheses that `applied` puts around a whole value.
fn ungrouped(text: &str) -> &str {
    text.strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'))
        .unwrap_or(text)
}

/// `name` is an instruction's mnemonic, with its predicate or callee.
fn applied(name: &str, operands: &[&str]) -> String {
    let (opcode, detail) = name.split_once(' ').unwrap_or((name, ""));
    let infix = match (opcode, detail.get(detail.len().saturating_sub(2)..)) {
        ("add" | "fadd", _) => "+",
        ("sub" | "fsub", _) => "-",
        ("mul" | "fmul", _) => "*",
        ("sdiv" | "udiv" | "fdiv", _) => "/",
        ("srem" | "urem", _) => "%",
        ("shl", _) => "<<",
        ("ashr" | "lshr", _) => ">>",
        ("and", _) => "&",
        ("or", _) => "|",
        ("xor", _) => "^",
        ("icmp" | "fcmp", Some("lt")) => "<",
        ("icmp" | "fcmp", Some("le")) => "<=",
        ("icmp" | "fcmp", Some("gt")) => ">",
        ("icmp" | "fcmp", Some("ge")) => ">=",
        ("icmp" | "fcmp", Some("eq")) => "==",
        ("icmp" | "fcmp", Some("ne")) => "!=",
        _ => "",
    };
    let function = if opcode == "call" { detail } else { name }.trim_start_matches("llvm.");
    match (function, operands) {
        (_, [a, b]) if !infix.is_empty() => format!("({a} {infix} {b})"),
        ("fmuladd", [a, b, c]) => format!("({c} + {a} * {b})"),
        ("select", [test, a, b]) => format!("({test} ? {a} : {b})"),
        ("fneg", [a]) => format!("-{a}"),
        ("zext" | "sext" | "trunc" | "fpext" | "fptrunc" | "sitofp" | "uitofp" | "freeze", [a]) => {
            (*a).into()
        }
        _ => format!(
            "{function}({})",
            operands
                .iter()
                .map(|operand| ungrouped(operand))
                .format(", ")
        ),
    }
}
