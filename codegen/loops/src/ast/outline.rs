//! The new loops as a user would write them: in the source's names, and with each register tile as the
//! plain loops that it stands for.

use std::collections::BTreeMap;
use std::rc::Rc;

use isl::Result;
use itertools::Itertools;
use lory_schedule::plan::{
    Kernel, Loop, Mode, Plan, ScheduleDim, TileDim, TileThreads, Tiles, Tree,
};
use lory_scop::dependences::Dependences;
use lory_scop::{Expr, IrValue, LocalId, Names, Node, NodeId, Scop, StmtId, Var};

use super::builder::Builder;
use super::scan::scan;
use super::scope::Scope;
use super::source_text::{applied, ungrouped, without_repeats};
use super::tree::{Code, For, Scans};
use crate::place::Place;
use crate::run::Run;
use crate::settings::Target;
use crate::text::Text;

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
    let scope = Scope::outermost(scop, &plan.conditions, true)?;
    let code = scan(&mut builder, &plain.tree, &scope)?;
    let mut writer = Writer {
        builder,
        plan,
        input,
        locals: BTreeMap::new(),
        text: Text::default(),
    };
    writer.code(&code);
    Ok(writer.text.finish())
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
        Tree::Kernel(kernel) => Tree::Tiles(as_tiles(kernel)),
    })
}

fn as_tiles(kernel: &Kernel) -> Tiles {
    let (rows, depth) = (&kernel.rows, &kernel.depth);
    let blocks = kernel.columns.iter().flat_map(|columns| {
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
    let threads = if kernel.threads {
        TileThreads::Along(dims.len() - 2)
    } else {
        TileThreads::None
    };
    let in_loop = |body, dim: &ScheduleDim| {
        Rc::new(Tree::Loop(Loop {
            schedule: dim.clone(),
            mode: Mode::Sequential,
            threads: false,
            body,
        }))
    };
    // Only the edge has an order that suits several statements.
    let body = match (&kernel.columns, &kernel.edge.statements()[..]) {
        (Some(columns), &[id]) => [depth, &rows.schedule, &columns.dim.schedule]
            .into_iter()
            .rfold(Rc::new(Tree::Statement(id)), in_loop),
        _ => kernel.edge.clone(),
    };
    Tiles {
        dims,
        threads,
        body,
    }
}

struct Writer<'a> {
    builder: Builder<'a>,
    plan: &'a Plan,
    input: &'a dyn Fn(IrValue) -> String,
    /// The variables of the loops around the next line.
    locals: BTreeMap<LocalId, String>,
    text: Text,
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
    fn line(&mut self, line: String) {
        self.text.line(line);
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
        self.text.indent();
        self.code(body);
        self.text.outdent();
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
        // Of the statements in the loop, the one in the most source loops names it.
        let deepest = match &inner.notes.scans {
            Scans::Points(dim) | Scans::Tiles(dim) => dim
                .iter()
                .max_by_key(|(id, _)| scop.statements[**id].loops.len()),
            Scans::Nothing => None,
        };
        let along = deepest
            .map(|(_, expr)| scop.in_source_terms(expr))
            .unwrap_or_default();
        let notes = [
            (!is_plain(&along)).then(|| format!("along {}", self.expr(&along))),
            inner.notes.threads.is_some().then(|| "on threads".into()),
            match inner.notes.mode {
                Mode::Sequential => None,
                Mode::Jammed { copies } => Some(format!("{copies} iterations interleaved")),
                Mode::Vector { lanes, .. } => Some(format!("vectors of {lanes}")),
            },
            deepest.and_then(|(&id, _)| self.register_tile(inner, id)),
        ];
        self.locals.insert(inner.var, self.loop_name(inner, &along));
        let comment = notes.iter().flatten().join(", ");
        self.under(self.loop_head(inner), &comment, bare(&inner.body));
        self.locals.remove(&inner.var);
    }

    /// An unused name for the variable of a loop `along` the source's counters.
    fn loop_name(&self, inner: &For, along: &Expr) -> String {
        let counters = along.vars().into_iter().filter(|var| var.is_counter());
        let mut stem = counters.map(|var| self.var(var)).join("_");
        if stem.is_empty() {
            stem = "step".into();
        }
        if !is_plain(along) && !stem.contains('_') {
            stem.push('\'');
        }
        if let Scans::Tiles(_) = inner.notes.scans {
            stem += if has_finer_tiles(inner) {
                "_block"
            } else {
                "_tile"
            };
        }
        let numbered = (2..).map(|number| format!("{stem}{number}"));
        std::iter::once(stem.clone())
            .chain(numbered)
            .find(|name| !self.locals.values().contains(name))
            .expect("the numbers do not end")
    }

    fn loop_head(&self, inner: &For) -> String {
        let name = &self.locals[&inner.var];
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
        let first = self.expr(&first);
        format!("for ({name} = {first}; {name} {end}; {name}{step})")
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
        let Scans::Tiles(dim) = &inner.notes.scans else {
            return None;
        };
        let cuts_rows = dim.get(&id) == kernel.rows.schedule.get(&id) && !has_finer_tiles(inner);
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
                .placement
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

/// Whether a loop `along` this is one of the source's, or has one iteration.
fn is_plain(along: &Expr) -> bool {
    along.as_var().is_some() || along.is_zero()
}

fn has_finer_tiles(tiles: &For) -> bool {
    let mut inside = tiles.body.loops();
    inside.any(|inner| inner.notes.scans == tiles.notes.scans)
}

fn bare(code: &Code) -> &Code {
    if let Code::Declare(_, body) = code {
        bare(body)
    } else {
        code
    }
}
