//! The loop tree as C, for `print<lory-ast>`.

use itertools::Itertools;
use lory_scop::plan::Mode;
use lory_scop::{Names, Node, Scop, Var};

use super::Ast;
use crate::code::{Code, For, Parallelism, Place, Run};

struct Printer<'a> {
    scop: &'a Scop,
    ast: &'a Ast,
    show_accesses: bool,
    lines: Vec<String>,
    depth: usize,
    in_parallel_loop: bool,
}

impl Ast {
    pub fn to_c(&self, scop: &Scop, show_accesses: bool) -> String {
        let mut printer = Printer {
            scop,
            ast: self,
            show_accesses,
            lines: Vec::new(),
            depth: 0,
            in_parallel_loop: false,
        };
        let tests = self
            .assumptions
            .iter()
            .map(|assumption| scop.describe_test(&assumption.test))
            .map(|test| {
                if test.contains("||") {
                    format!("({test})")
                } else {
                    test
                }
            });
        let condition = if self.assumptions.is_empty() {
            "1".into()
        } else {
            tests.format("\n    && ").to_string()
        };
        printer.braced(format!("if ({condition})"), &self.code);
        printer.lines.push("else { /* original code */ }\n".into());
        printer.lines.join("\n")
    }
}

impl Printer<'_> {
    fn line(&mut self, text: String) {
        self.lines
            .push(format!("{}{text}", "  ".repeat(self.depth)));
    }

    fn braced(&mut self, head: String, body: &Code) {
        self.line(format!("{head} {{"));
        self.depth += 1;
        self.code(body);
        self.depth -= 1;
        self.line("}".into());
    }

    fn code(&mut self, code: &Code) {
        let scop = self.scop;
        match code {
            Code::Block(_) | Code::Declare(..) => {
                code.children().into_iter().for_each(|part| self.code(part))
            }
            Code::Let(var, value) => self.line(format!("long c{} = {};", var.0, scop.expr(value))),
            Code::Set(var, value) => self.line(format!("c{} = {};", var.0, scop.expr(value))),
            Code::If(condition, then, otherwise) => {
                self.braced(format!("if ({})", scop.cond(condition)), then);
                if !otherwise.is_empty() {
                    self.braced("else".into(), otherwise);
                }
            }
            Code::For(inner) => self.print_loop(inner),
            Code::Run(run) => self.line(self.run(run)),
            Code::Prefetch(place) => self.line(format!("prefetch({});", self.place(place))),
            Code::Combine(step) => {
                let to = self.place(&step.to);
                self.line(match &step.from {
                    Some(from) => format!("combine({to}, {});", self.place(from)),
                    None => format!("{to} = identity;"),
                })
            }
        }
    }

    fn print_loop(&mut self, inner: &For) {
        let (scop, var) = (self.scop, self.scop.var(Var::Local(inner.var)));
        let is_parallel = inner.parallelism != Parallelism::None;
        let marks = [
            (is_parallel && !self.in_parallel_loop).then(|| "outermost parallel".into()),
            (is_parallel && inner.is_innermost()).then(|| "innermost parallel".into()),
            (is_parallel && self.in_parallel_loop && !inner.is_innermost())
                .then(|| "parallel".into()),
            (inner.parallelism == Parallelism::Reduction).then(|| "through reductions".into()),
            inner.threads.is_some().then(|| "on threads".into()),
            inner
                .chunk_last
                .map(|last| format!("once for each chunk {var}..{}", scop.var(Var::Local(last)))),
            match inner.mode {
                Mode::Sequential => None,
                Mode::Jammed { copies } => Some(format!("{copies} jammed")),
                Mode::Vector { lanes, copies } => Some(format!("vector {copies}x{lanes}")),
            },
            inner
                .trip_count()
                .map(|count| format!("{count} iterations")),
            (!inner.schedule.is_empty()).then(|| {
                format!(
                    "schedule {}",
                    inner
                        .schedule
                        .iter()
                        .map(|(id, value)| format!(
                            "{}: {}",
                            scop.statements[*id].name,
                            scop.expr(value)
                        ))
                        .join("; ")
                )
            }),
        ];
        if marks.iter().any(Option::is_some) {
            self.line(format!("// {}", marks.iter().flatten().join(", ")));
        }
        let outside = self.in_parallel_loop;
        self.in_parallel_loop |= is_parallel;
        self.braced(
            format!(
                "for (long {var} = {}; {var} <= {}; {var} += {})",
                scop.expr(&inner.first),
                scop.expr(&inner.last),
                inner.step
            ),
            &inner.body,
        );
        self.in_parallel_loop = outside;
    }

    fn run(&self, run: &Run) -> String {
        let places = |writes: bool| {
            run.body
                .iter()
                .filter(|node| node.is_store() == writes)
                .filter_map(Node::place)
                .map(|place| self.place(place))
                .unique()
                .join(", ")
        };
        let name = &self.scop.statements[run.statement].name;
        let lanes = if run.lanes > 1 {
            format!(" // {} lanes", run.lanes)
        } else {
            String::new()
        };
        match &run.body[..] {
            _ if !run.instance.is_empty()
                || self.scop.statements[run.statement].loops.is_empty() =>
            {
                let accesses = if self.show_accesses {
                    format!(" /* reads {}; writes {} */", places(false), places(true))
                } else {
                    String::new()
                };
                format!(
                    "{name}({});{accesses}{lanes}",
                    run.instance
                        .iter()
                        .map(|value| self.scop.expr(value))
                        .join(", ")
                )
            }
            [Node::Load { .. }, Node::Store { .. }] => {
                format!("{} = {};{lanes}", places(true), places(false))
            }
            [
                Node::Index(value, _),
                Node::Reinterpret(..),
                Node::Store { .. },
            ] => {
                format!("{} = {};{lanes}", places(true), self.scop.expr(value))
            }
            _ => format!("{} = {name}({});{lanes}", places(true), places(false)),
        }
    }

    fn place(&self, place: &Place) -> String {
        let subscripts = place
            .exprs()
            .iter()
            .map(|subscript| format!("[{}]", self.scop.expr(subscript)))
            .join("");
        match place {
            Place::Element { array, .. } => format!("{}{subscripts}", self.ast.arrays[*array].name),
            Place::Anywhere { array, .. } => format!("{}[*]", self.ast.arrays[*array].name),
            Place::Register(id) => format!("r{}", id.0),
            Place::Scratch { .. } => format!("scratch{subscripts}"),
        }
    }
}
