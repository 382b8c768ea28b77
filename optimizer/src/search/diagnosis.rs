//! Finds what limits the gain of a region that keeps its loops, by pricing finished schedules again.
//!
//! A nest is judged by its heaviest innermost loop in the source. The first of these that holds is the limit:
//!
//! 1. Something that no order changes: a call or a subscript that has no vector form.
//! 2. Misses, if they take most of the best plan's time.
//! 3. What keeps the loop scalar, in the source and in the plan: a recurrence, another dependence, its length.
//! 4. Subscripts that are costly or have a stride, if the loop would be clearly faster without them.
//! 5. The arithmetic itself.

use std::rc::Rc;

use itertools::Itertools;
use lory_cost::{
    Along, Candidate, Computation, CostModel, Innermost, Position, Profile, StepShape, Stride,
    address_of,
};
use lory_schedule::plan::{Kernel, Loop, Mode, Tree};
use lory_schedule::trees::siblings;
use lory_scop::dependences::Dependence;
use lory_scop::{AccessId, ArrayId, Node, NodeId, Operation, OperationClass, StmtId, Type};

use crate::Options;
use crate::dimensions::anchor;
use crate::forecast::{ByLlvm, Culprit, Diagnosis, Limit};
use crate::recipes::tiles::band;
use crate::rewrite::source_array;
use crate::thresholds::LEAST_GAIN;

/// A loop in vectors is bound by memory if misses take this share of its time.
const MEMORY_SHARE_IN_VECTORS: f64 = 0.5;
/// A scalar loop needs this share: below it, vectors alone would gain about `LEAST_GAIN`.
const MEMORY_SHARE_IN_SCALARS: f64 = 0.7;

struct Finding {
    limit: Limit,
    /// The array or operation that the limit lies with.
    culprit: Option<Culprit>,
}

impl Finding {
    fn new(limit: Limit, culprit: Option<Culprit>) -> Finding {
        Finding { limit, culprit }
    }
}

/// An innermost loop of the source.
struct InnerLoop<'a> {
    at: Position<'a>,
    body: Position<'a>,
    /// The cycles of one iteration in scalar code.
    issue: f64,
    /// The cycles of all its runs together.
    cycles: f64,
    /// Some loop around it carries no dependence.
    has_parallel_outer_loop: bool,
}

impl InnerLoop<'_> {
    fn innermost(&self) -> &Innermost {
        let innermost = self.body.innermost.as_ref();
        innermost.expect("a loop's body knows the loop")
    }

    fn statements(&self) -> &[StmtId] {
        &self.at.level.group
    }
}

/// One diagnosis for each source nest, the heaviest first. `of_region` is a limit that holds for them all.
pub fn diagnose<'a>(
    cost: &CostModel<'a>,
    options: &Options,
    top: &Position<'a>,
    source: &Tree,
    plan: &Rc<Tree>,
    of_region: Option<Limit>,
) -> Vec<Diagnosis> {
    let in_source = Position {
        setting: cost.in_source(&top.setting),
        ..top.clone()
    };
    let nest_of = |inner: &InnerLoop| {
        cost.scop.loops[cost.scop.statements[inner.statements()[0]].loops[0]].nest
    };
    let diagnosis = |inner: InnerLoop<'a>| {
        let examination = Examination {
            cost,
            options,
            top,
            plan,
            inner: &inner,
        };
        let Finding { limit, culprit } =
            of_region.map_or_else(|| examination.limit(), |limit| Finding::new(limit, None));
        Diagnosis {
            nest: nest_of(&inner),
            limit,
            culprit,
            name: None,
            by_llvm: examination.by_llvm(),
        }
    };
    inner_loops(cost, source, &in_source, false)
        .into_iter()
        .sorted_by(|a, b| b.cycles.total_cmp(&a.cycles))
        .unique_by(nest_of)
        .map(diagnosis)
        .collect()
}

fn inner_loops<'a>(
    cost: &CostModel<'a>,
    source: &Tree,
    at: &Position<'a>,
    has_parallel_outer_loop: bool,
) -> Vec<InnerLoop<'a>> {
    let Tree::Loop(node) = source else {
        let of_child = |child: &Rc<Tree>| {
            let at = cost.restricted_to(at, child);
            inner_loops(cost, child, &at, has_parallel_outer_loop)
        };
        return source.children().iter().flat_map(of_child).collect();
    };
    let choice = cost.choice_of(at, &node.schedule);
    let mut body = None;
    cost.looped(at, &choice, Mode::Sequential, |inside| {
        body = Some(inside.clone());
        None::<Candidate>
    });
    let body = body.expect("a sequential loop is always entered");
    if !at.level.is_innermost() {
        let is_parallel = has_parallel_outer_loop || choice.parallel;
        return inner_loops(cost, &node.body, &body, is_parallel);
    }
    vec![InnerLoop {
        issue: cost.price(&node.body, &body),
        cycles: cost.price(source, at) * at.passes,
        at: at.clone(),
        body,
        has_parallel_outer_loop,
    }]
}

struct Examination<'s, 'a> {
    cost: &'s CostModel<'a>,
    options: &'s Options,
    top: &'s Position<'a>,
    plan: &'s Rc<Tree>,
    inner: &'s InnerLoop<'a>,
}

impl Examination<'_, '_> {
    fn limit(&self) -> Finding {
        let in_vectors = self.gains_from_llvm_vectors() || self.is_vectorized_by_plan();
        let memory_share = if in_vectors {
            MEMORY_SHARE_IN_VECTORS
        } else {
            MEMORY_SHARE_IN_SCALARS
        };
        self.scalar_operation()
            .or_else(|| self.computed_address())
            .or_else(|| self.memory(memory_share))
            .or_else(|| self.keeps_scalar().filter(|_| !in_vectors))
            .or_else(|| self.short_loop())
            .or_else(|| self.costly_subscripts())
            .or_else(|| self.strides())
            .unwrap_or(Finding::new(Limit::Arithmetic { in_vectors }, None))
    }

    /// Each statement of the loop, with the dimension that the loop runs along.
    fn statements(&self) -> impl Iterator<Item = Along<'_>> {
        self.cost.statements_along(&self.inner.innermost().choice)
    }

    fn widest_lanes(&self) -> u32 {
        self.cost.widest_lanes(&self.inner.innermost().choice)
    }

    fn array(&self, id: ArrayId) -> Option<Culprit> {
        Some(Culprit::Array(source_array(self.cost.scop, id)))
    }

    fn by_llvm(&self) -> ByLlvm {
        let scop = self.cost.scop;
        let is_implicit =
            |Along { id, dim, .. }: Along| scop.loops[scop.statements[id].loops[dim]].implicit;
        if self.statements().any(is_implicit) {
            ByLlvm::LibraryCall
        } else if self.is_vectorized_by_llvm() {
            ByLlvm::Vectors
        } else {
            ByLlvm::Scalars
        }
    }

    /// Whether LLVM is expected to vectorize the loop. LLVM prices gathers lower than Lory does, so Lory's prices are
    /// consulted only for calls that would be made lane by lane.
    fn is_vectorized_by_llvm(&self) -> bool {
        let (cost, choice) = (self.cost, &self.inner.innermost().choice);
        self.is_legal_for_llvm()
            && !cost
                .recurrences(&self.inner.at.level, choice)
                .forbids_vectors
            && !cost.stores_with_gaps(choice)
            && self.scalar_operation().is_none()
    }

    /// Whether the source's price is that of vectors.
    fn gains_from_llvm_vectors(&self) -> bool {
        let (cost, inner) = (self.cost, self.inner);
        let (level, setting, around) = (&inner.at.level, &inner.body.setting, inner.innermost());
        let scalar = cost.scalar_cycles(level, setting, around, inner.issue);
        cost.cycles_in_llvm_vectors(level, setting, around)
            .is_some_and(|cycles| cycles < scalar)
    }

    /// Whether LLVM's analysis of the loop's accesses allows vectors.
    fn is_legal_for_llvm(&self) -> bool {
        let lanes = self.cost.lanes_in_source(&self.inner.innermost().choice);
        lanes.is_some_and(|lanes| lanes > 1)
    }

    fn is_vectorized_by_plan(&self) -> bool {
        let has_vectors = |node: &&Tree| {
            matches!(
                node,
                Tree::Loop(Loop {
                    mode: Mode::Vector { .. },
                    ..
                }) | Tree::Kernel(Kernel {
                    columns: Some(_),
                    ..
                })
            )
        };
        let statements = self.inner.statements();
        statements
            .iter()
            .all(|&id| self.plan.path(id).iter().any(has_vectors))
    }

    /// An operation that forbids vectors, or that is made lane by lane and takes much of their time.
    fn scalar_operation(&self) -> Option<Finding> {
        let operations = &self.cost.scop.operations;
        let is_scalar = |computation: &Computation| computation.class == OperationClass::Call;
        let Along { profile, .. } = self.statements().find(|&Along { profile, dim, .. }| {
            let mut without = profile.clone();
            without
                .operations
                .retain(|computation| !is_scalar(computation));
            !profile.has_vector_operations || self.is_clearly_faster(&without, profile, dim)
        })?;
        let worst = profile
            .operations
            .iter()
            .filter(|computation| is_scalar(computation))
            .filter_map(|computation| computation.operation)
            .min_by_key(|&id| {
                (
                    operations[id].sub_region.is_none(),
                    !operations[id].has_effects,
                )
            });
        Some(match worst {
            Some(id) if operations[id].sub_region.is_some() => {
                Finding::new(Limit::DataDependentLoop, None)
            }
            Some(id) => Finding::new(Limit::ScalarOperation, Some(Culprit::Operation(id))),
            None => Finding::new(Limit::ScalarType, None),
        })
    }

    /// Whether `ideal` would gain enough over `profile`, both in vectors along `dim`.
    fn is_clearly_faster(&self, ideal: &Profile, profile: &Profile, dim: usize) -> bool {
        let shape = StepShape {
            vector: Some(dim),
            lanes: self.widest_lanes(),
            innermost: Some(dim),
            ..StepShape::SCALAR
        };
        let cycles = |profile| self.cost.issue_cycles(profile, shape);
        cycles(profile) >= LEAST_GAIN * cycles(ideal)
    }

    /// An access without subscripts, which Lory can neither vectorize nor reorder against other accesses to its array.
    fn computed_address(&self) -> Option<Finding> {
        let findings = self.inner.statements().iter().flat_map(|&id| {
            let statement = &self.cost.scop.statements[id];
            statement.body.iter().filter_map(|node| {
                let limit = if depends_on_load(&statement.body, address_of(node)?) {
                    Limit::DataSubscripts
                } else {
                    Limit::NonAffineSubscripts
                };
                Some(Finding::new(
                    limit,
                    self.array(statement.accesses[*node.place()?].array),
                ))
            })
        });
        findings.min_by_key(|finding| finding.limit != Limit::DataSubscripts)
    }

    /// Misses, if they take `least_share` of the time of the plan's nest that holds the loop.
    fn memory(&self, least_share: f64) -> Option<Finding> {
        let cost = self.cost;
        let nest = siblings(self.plan)
            .iter()
            .find(|nest| nest.contains(self.inner.statements()[0]))?;
        let at = cost.restricted_to(self.top, nest);
        let without_misses = Position {
            setting: at.setting.without_misses(),
            ..at.clone()
        };
        let cycles = cost.price(nest, &at);
        let misses = cycles - cost.price(nest, &without_misses);
        let per_byte = cost.machine.miss_cycles_per_byte(at.setting.uncharged);
        let compulsory = cost.footprint(&at.setting).weighted * per_byte;
        let has_reuse = cycles >= LEAST_GAIN * (cycles - misses + compulsory);
        if misses < least_share * cycles {
            return None;
        }
        let anchor = anchor(cost, &at.level);
        let profile = &cost.profiles[anchor.0];
        let long_loops = profile.depth() - profile.domain.windows.len();
        Some(if has_reuse && band(cost, &at, anchor).len() < long_loops {
            Finding::new(
                Limit::UntileableReuse,
                self.dependence().and_then(|finding| finding.culprit),
            )
        } else {
            Finding::new(Limit::Memory { has_reuse }, None)
        })
    }

    fn keeps_scalar(&self) -> Option<Finding> {
        if self.widest_lanes() < 2 {
            return Some(Finding::new(Limit::NoVectorUnit, None));
        }
        let is_switched_off = !self.options.vectorize;
        self.dependence()
            .or(is_switched_off.then_some(Finding::new(Limit::NoVectorizer, None)))
    }

    /// A dependence that the loop carries, and that is no reduction.
    fn dependence(&self) -> Option<Finding> {
        let (cost, inner) = (self.cost, self.inner);
        let choice = &inner.innermost().choice;
        let edges = inner.at.level.graph.edges.iter();
        let carried = edges
            .filter(|edge| !edge.is_reduction() && edge.crosses(&choice.schedule))
            .map(|edge| edge.dependence);
        let (of_sums, others): (Vec<_>, Vec<_>) =
            carried.partition(|dependence| self.is_of_float_sum(dependence));
        let recurrence = cost.recurrences(&inner.at.level, choice).slowest;
        let recurring = others.iter().find(|other| Some(other.array) == recurrence);
        let Some(other) = recurring.or(others.first()) else {
            let sum = of_sums.first()?;
            let is_only_obstacle = self.is_legal_for_llvm() && self.short_loop().is_none();
            return Some(Finding::new(
                Limit::OrderedSum { is_only_obstacle },
                self.array(sum.array),
            ));
        };
        let limit = if !inner.has_parallel_outer_loop && !cost.scop.arrays[other.array].is_scalar()
        {
            Limit::CarriedByEveryLoop
        } else if recurring.is_some() {
            Limit::Recurrence
        } else {
            Limit::CarriedByInnerLoop
        };
        Some(Finding::new(limit, self.array(other.array)))
    }

    /// Whether `dependence` is between the updates of `x += value`, where `x` stays the same cell in the loop.
    fn is_of_float_sum(&self, dependence: &Dependence) -> bool {
        let scop = self.cost.scop;
        let statement = &scop.statements[dependence.source];
        let cell = &statement.accesses[dependence.source_access];
        let is_cell = |id: &AccessId| statement.accesses[*id].same_element(cell);
        let choice = &self.inner.innermost().choice;
        if dependence.source != dependence.target
            || !is_cell(&dependence.target_access)
            || cell.uses(statement.counters()[choice.dims[&dependence.source]])
        {
            return false;
        }
        let body = &statement.body;
        let accesses = body
            .iter()
            .enumerate()
            .filter(|(_, node)| node.place().is_some_and(is_cell));
        let Some([(load, Node::Load { .. }), (store, Node::Store { .. })]) =
            accesses.collect_array()
        else {
            return false;
        };
        // The old value must reach the store through additions alone, and be used nowhere else.
        let only_user = |id: NodeId| {
            let users = body.iter().positions(|node| node.operands().contains(&id));
            users.exactly_one().ok().map(NodeId)
        };
        let mut value = NodeId(load);
        while let Some(user) = only_user(value) {
            match &body[user.0] {
                Node::Apply {
                    operation,
                    operands,
                    ..
                } if adds(&scop.operations[*operation], operands, value) => value = user,
                _ => return user.0 == store && value.0 != load,
            }
        }
        false
    }

    /// A constant length that fills no vector.
    fn short_loop(&self) -> Option<Finding> {
        let length = self.inner.innermost().length;
        let iterations = length as u64;
        (length < f64::from(self.widest_lanes()))
            .then_some(Finding::new(Limit::ShortLoop { iterations }, None))
    }

    /// Subscripts with divisions, minima or choices, if plain ones would be clearly faster.
    fn costly_subscripts(&self) -> Option<Finding> {
        self.statements().find_map(|Along { profile, dim, .. }| {
            let costly = profile
                .references
                .iter()
                .find(|reference| reference.subscript_cycles > 0.0)?;
            let mut plain = profile.with_unit_strides();
            for reference in &mut plain.references {
                reference.subscript_cycles = 0.0;
            }
            self.is_clearly_faster(&plain, profile, dim)
                .then(|| Finding::new(Limit::NonAffineSubscripts, self.array(costly.array)))
        })
    }

    /// Accesses that are not contiguous along the loop, if contiguous ones would be clearly faster.
    fn strides(&self) -> Option<Finding> {
        self.statements().find_map(|Along { profile, dim, .. }| {
            let widest = profile
                .references
                .iter()
                .filter(|reference| reference.strides[dim] >= Stride::Short)
                .max_by_key(|reference| reference.strides[dim])?;
            self.is_clearly_faster(&profile.with_unit_strides(), profile, dim)
                .then(|| Finding::new(Limit::Strides, self.array(widest.array)))
        })
    }
}

fn depends_on_load(body: &[Node<AccessId>], id: NodeId) -> bool {
    let used = lory_scop::prune(body, |other, _| other == id);
    used.iter().any(|node| matches!(node, Node::Load { .. }))
}

/// Whether `operation` adds something to, or subtracts it from, its operand `sum`.
fn adds(operation: &Operation, operands: &[NodeId], sum: NodeId) -> bool {
    let position = operands
        .iter()
        .positions(|&operand| operand == sum)
        .exactly_one();
    match (operation.class, operation.ty, position.ok()) {
        (OperationClass::FloatAdd, _, Some(position)) => position == 0 || operation.name != "fsub",
        (OperationClass::Multiply, Type::Float(_), Some(2)) => operation.name != "fmsub",
        _ => false,
    }
}
