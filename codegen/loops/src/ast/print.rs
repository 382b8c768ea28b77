//! The loop tree as C, for `print<lory-ast>`.

use itertools::Itertools;
use lory_schedule::plan::Mode;
use lory_scop::{Names, Node, Scop, Var};

use super::tree::{Ast, Code, For, Parallelism, Scans};
use crate::place::Place;
use crate::run::Run;
use crate::text::Text;

struct Printer<'a> {
    scop: &'a Scop,
    ast: &'a Ast,
    show_accesses: bool,
    text: Text,
    in_parallel_loop: bool,
}

impl Ast {
    pub fn to_c(&self, scop: &Scop, show_accesses: bool) -> String {
        let mut printer = Printer {
            scop,
            ast: self,
            show_accesses,
            text: Text::default(),
            in_parallel_loop: false,
        };
        printer.braced(format!("if ({})", self.run_condition(scop)), &self.code);
        printer.line("else { /* original code */ }\n".into());
        printer.text.finish()
    }

    fn run_condition(&self, scop: &Scop) -> String {
        if self.assumptions.is_empty() {
            return "1".into();
        }
        let tests = self.assumptions.iter().map(|assumption| {
            let test = scop.describe_test(&assumption.test);
            if test.contains("||") {
                format!("({test})")
            } else {
                test
            }
        });
        tests.format("\n    && ").to_string()
    }
}

impl Printer<'_> {
    fn line(&mut self, line: String) {
        self.text.line(line);
    }

    fn braced(&mut self, head: String, body: &Code) {
        self.line(format!("{head} {{"));
        self.text.indent();
        self.code(body);
        self.text.outdent();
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
        let marks = self.marks(inner);
        if !marks.is_empty() {
            self.line(format!("// {marks}"));
        }
        let (scop, var) = (self.scop, self.scop.var(Var::Local(inner.var)));
        let (first, last, step) = (scop.expr(&inner.first), scop.expr(&inner.last), inner.step);
        let outside = self.in_parallel_loop;
        self.in_parallel_loop |= inner.notes.parallelism != Parallelism::None;
        let head = format!("for (long {var} = {first}; {var} <= {last}; {var} += {step})");
        self.braced(head, &inner.body);
        self.in_parallel_loop = outside;
    }

    /// The comment above a loop.
    fn marks(&self, inner: &For) -> String {
        let (scop, notes) = (self.scop, &inner.notes);
        let name = |var| scop.var(Var::Local(var));
        let is_parallel = notes.parallelism != Parallelism::None;
        let chunk_last = notes
            .threads
            .as_ref()
            .and_then(|threads| threads.chunk_last);
        let marks = [
            (is_parallel && !self.in_parallel_loop).then(|| "outermost parallel".into()),
            (is_parallel && inner.is_innermost()).then(|| "innermost parallel".into()),
            (is_parallel && self.in_parallel_loop && !inner.is_innermost())
                .then(|| "parallel".into()),
            (notes.parallelism == Parallelism::Reduction).then(|| "through reductions".into()),
            notes.threads.is_some().then(|| "on threads".into()),
            chunk_last
                .map(|last| format!("once for each chunk {}..{}", name(inner.var), name(last))),
            match notes.mode {
                Mode::Sequential => None,
                Mode::Jammed { copies } => Some(format!("{copies} jammed")),
                Mode::Vector { lanes, copies } => Some(format!("vector {copies}x{lanes}")),
            },
            inner
                .trip_count()
                .map(|count| format!("{count} iterations")),
            match &notes.scans {
                Scans::Points(dim) => {
                    let mut values = dim.iter().map(|(id, value)| {
                        format!("{}: {}", scop.statements[*id].name, scop.expr(value))
                    });
                    Some(format!("schedule {}", values.join("; ")))
                }
                Scans::Tiles(_) | Scans::Nothing => None,
            },
        ];
        marks.iter().flatten().join(", ")
    }

    fn run(&self, run: &Run) -> String {
        let places = |writes: bool| {
            let nodes = run.body.iter().filter(|node| node.is_store() == writes);
            let places = nodes.filter_map(Node::place);
            places.map(|place| self.place(place)).unique().join(", ")
        };
        let (reads, writes) = (places(false), places(true));
        let statement = &self.scop.statements[run.statement];
        let name = &statement.name;
        let text = match &run.body[..] {
            _ if !run.instance.is_empty() || statement.loops.is_empty() => {
                let mut iterators = run.instance.iter().map(|value| self.scop.expr(value));
                let call = format!("{name}({});", iterators.join(", "));
                if self.show_accesses {
                    format!("{call} /* reads {reads}; writes {writes} */")
                } else {
                    call
                }
            }
            [Node::Load { .. }, Node::Store { .. }] => format!("{writes} = {reads};"),
            [
                Node::Index(value, _),
                Node::Reinterpret(..),
                Node::Store { .. },
            ] => {
                format!("{writes} = {};", self.scop.expr(value))
            }
            _ => format!("{writes} = {name}({reads});"),
        };
        if run.lanes > 1 {
            format!("{text} // {} lanes", run.lanes)
        } else {
            text
        }
    }

    fn place(&self, place: &Place) -> String {
        self.ast.layout.describe(place, self.scop)
    }
}
