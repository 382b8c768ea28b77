//! The model of one region: a static control part.

use std::collections::BTreeSet;

use isl::{Dim, Map, Result, Set};

use crate::{
    AccessId, Accumulation, ArrayId, Cond, Expr, IrValue, LocalId, LoopId, Names, Node, NodeId,
    Operation, OperationId, ParamId, Polyhedron, ReductionOperator, Spaces, StmtId, Type, Var,
    counters,
};

/// The run-time check keeps every parameter of a loop bound or subscript within this many bits, so
/// that no generated loop bound overflows.
pub const PARAM_BITS: u32 = 41;
/// With parameters of `PARAM_BITS`, these keep loop bounds within 64 bits.
pub const MAX_COEFFICIENT: i128 = 1 << 20;
pub const MAX_CONSTANT: i128 = 1 << 48;

#[derive(Clone, Debug)]
pub struct Scop {
    pub function: String,
    /// `entry---exit`, by the names of the blocks.
    pub name: String,
    pub spaces: Spaces,
    pub params: Vec<Param>,
    pub loops: Vec<DomainLoop>,
    pub arrays: Vec<Array>,
    pub operations: Vec<Operation>,
    /// In source order.
    pub statements: Vec<Statement>,
    /// What holds for the parameters whenever the run-time check passes.
    pub context: Set,
    /// The model describes the source only where all of these hold.
    pub assumptions: Vec<Assumption>,
    pub results: Vec<RegionResult>,
    /// Names for values from before the region, to show their uses as reads. They cause no dependence.
    pub read_only_scalars: Vec<(IrValue, String)>,
    /// Arrays in memory that carry values from nest to nest. Each read follows a write in the region, and none follows
    /// the region, so a plan may keep their cells elsewhere.
    pub transients: Vec<ArrayId>,
}

/// A value that does not change within the region.
#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    pub ty: Type,
    pub source: ParamSource,
    /// As a signed number it fits in this many bits, wherever the run-time check passes.
    pub bits: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ParamSource {
    Input(IrValue),
    /// Loaded once, before the region. Unless it is `always_readable`, the load waits for every
    /// assumption that can be tested without it.
    Load {
        base: ParamId,
        offset: Expr,
        align: u32,
        always_readable: bool,
    },
    Apply {
        operation: OperationId,
        operands: Vec<ParamId>,
    },
    /// A function of other parameters, which the affine model takes as an unknown.
    Derived(Expr),
    /// Rounded towards zero. A divisor below 1 counts as 1.
    Quotient {
        dividend: Expr,
        divisor: Expr,
    },
}

impl ParamSource {
    /// A load that the run-time check may make only once it knows that the source would.
    pub fn may_fault(&self) -> bool {
        matches!(
            self,
            ParamSource::Load {
                always_readable: false,
                ..
            }
        )
    }
}

/// The last load, among those that `counts` accepts, that must be made before `expr` has a value.
pub fn latest_load(
    params: &[Param],
    expr: &Expr,
    counts: &dyn Fn(&ParamSource) -> bool,
) -> Option<ParamId> {
    // A parameter depends on earlier ones alone, so the first load that this meets is the last.
    let mut pending: BTreeSet<Var> = expr.vars().into_iter().collect();
    while let Some(var) = pending.pop_last() {
        let Var::Param(id) = var else { continue };
        match &params[id.0].source {
            ParamSource::Input(_) => {}
            source @ ParamSource::Load { .. } if counts(source) => return Some(id),
            ParamSource::Load { base, offset, .. } => pending.extend((offset + *base).vars()),
            ParamSource::Apply { operands, .. } => {
                pending.extend(operands.iter().map(|&id| Var::Param(id)))
            }
            ParamSource::Derived(expr) => pending.extend(expr.vars()),
            ParamSource::Quotient { dividend, divisor } => {
                pending.extend(dividend.vars().into_iter().chain(divisor.vars()))
            }
        }
    }
    None
}

/// A loop of the source or of a rewrite. Its counter is a dimension of the domain of each statement in it.
#[derive(Clone, Debug)]
pub struct DomainLoop {
    pub name: String,
    pub source: Option<crate::SourceCounter>,
    /// The outermost loop of the region around this one, or itself.
    pub nest: LoopId,
    /// The source has no such loop: it stands for a `memset` or `memcpy`, or Lory has added it.
    pub implicit: bool,
    /// How many of its iterations the source runs side by side: 1, unless a rewrite has undone an unroll-and-jam.
    pub jammed: u32,
    /// The source runs it in blocks, under a loop that the model no longer has.
    pub is_unblocked: bool,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub name: String,
    pub storage: Storage,
    /// The bytes between neighbours in each dimension, outermost first. Empty for a temporary, whose
    /// layout follows from the plan.
    pub strides: Vec<Expr>,
    /// The size of the cells that the last subscript counts.
    pub unit: u32,
    /// The first and last subscript in each dimension; empty where one depends on data.
    pub extents: Vec<(Expr, Expr)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    Memory {
        base: ParamId,
    },
    /// An array behind tables of pointers, such as `double **a`. Each of the first `levels.len()` subscripts picks a
    /// pointer from a table, starting at `table`. The other subscripts index the row that the last pointer leads to.
    Rows {
        table: ParamId,
        levels: Vec<TableLevel>,
        /// Which rows within the extents the region touches, in terms of [`TableLevel::subscript`]. The pointers to
        /// the others need not exist.
        touched: Cond,
    },
    /// A value that crosses statements, with a cell for each iteration of the loops that it is
    /// private to. The plan contracts it. A private copy of a scratch array has that array's `extents`,
    /// and its subscripts after those of the loops.
    Temporary {
        ty: Type,
    },
    /// Only the new code has it, in the layout that its strides and extents give.
    Allocated {
        ty: Type,
        allocation: crate::Allocation,
    },
    /// Stands for `errno`, to keep the calls that set it in order.
    Errno,
}

/// The layout of the tables of pointers that one subscript indexes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TableLevel {
    pub entry_bytes: u32,
    /// Where the pointer is within its entry.
    pub field: u32,
}

impl TableLevel {
    /// The variable for the subscript at `depth`, in a condition on rows.
    pub fn subscript(depth: usize) -> LocalId {
        LocalId(depth)
    }

    /// The offset in the table of the pointer that `subscript` picks.
    pub fn entry(self, subscript: &Expr) -> Expr {
        subscript * i128::from(self.entry_bytes) + i128::from(self.field)
    }
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub name: String,
    pub loops: Vec<LoopId>,
    /// Within one iteration of their common loops, the statement with the lower position runs first.
    pub position: usize,
    pub domain: Set,
    pub accesses: Vec<Access>,
    pub body: Vec<Node<AccessId>>,
    /// The instruction whose source location the generated code gets.
    pub origin: IrValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Read,
    MustWrite,
    MayWrite,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub array: ArrayId,
    pub kind: AccessKind,
    /// Nothing where they depend on data: then any element may be touched.
    pub subscripts: Option<Vec<Expr>>,
    pub ty: Type,
    pub align: u32,
    /// Where the access can happen, if that is less than the statement's domain.
    pub domain: Option<Set>,
}

/// A value of the region that is used after it.
#[derive(Clone, Debug)]
pub struct RegionResult {
    pub value: IrValue,
    /// The temporary that holds it at the end.
    pub array: ArrayId,
}

#[derive(Clone, Debug)]
pub struct Assumption {
    pub reason: AssumptionReason,
    pub test: Test,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    Holds(Cond),
    /// The rows of these arrays overlap neither each other nor the given address ranges, unless both
    /// are only read. Each array and range says whether it is written.
    RowsApart {
        arrays: Vec<(ArrayId, bool)>,
        ranges: Vec<(Expr, Expr, bool)>,
    },
    /// The two pointers at `begin + row * stride` and `end + row * stride` are `distance` apart, for each
    /// row from `rows.0` to `rows.1`. Without `begin`, the word at `end` is itself `distance`.
    RowsAlike {
        table: ParamId,
        begin: Option<Expr>,
        end: Expr,
        stride: Expr,
        rows: (Expr, Expr),
        distance: Expr,
    },
    Scan(crate::Scan),
}

/// What a problem needs for the new loops to gain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Threshold {
    LoopLength,
    /// The heaviest statement has at least this many instances.
    Instances(u32),
    /// More data than this many KiB.
    Data(u32),
    WorkForThreads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AssumptionReason {
    /// A parameter has the value that this version of the region was translated for.
    LikelyValue,
    LoopsRun,
    NoWrap,
    NoErrorExit,
    InBounds,
    Stride,
    NoAlias,
    LoadRuns,
    BoundedParams,
    UserContext,
    WorthIt(Threshold),
    FitsInMemory,
    NearbyRanges,
    /// The tests of data that this version has dropped all hold.
    NothingSkipped,
    /// The nests that fill a transient array cover what the later ones read.
    WrittenFirst,
}

impl AssumptionReason {
    pub fn describe(self) -> &'static str {
        match self {
            Self::LikelyValue => "parameters have their likely values",
            Self::LoopsRun => "the loops run",
            Self::NoWrap => "no counter or subscript wraps",
            Self::NoErrorExit => "no bounds check or assertion fails",
            Self::InBounds => "subscripts stay within their rows",
            Self::Stride => "strides fit the element size",
            Self::NoAlias => "arrays do not overlap",
            Self::LoadRuns => "hoisted loads would have run",
            Self::BoundedParams => "sizes are below 2^40",
            Self::UserContext => "the given context holds",
            Self::WorthIt(_) => "the problem is large enough",
            Self::NearbyRanges => "fused loops cover nearby ranges",
            Self::NothingSkipped => "no test of data skips work",
            Self::WrittenFirst => "temporary arrays are written before they are read",
            Self::FitsInMemory => "temporary arrays are small enough",
        }
    }
}

/// A statement of the form `x = x op value`, whose instances may update `x` in any order.
#[derive(Clone, Copy, Debug)]
pub struct Reduction {
    pub read: AccessId,
    pub write: AccessId,
    pub operator: ReductionOperator,
}

impl Access {
    pub fn writes(&self) -> bool {
        self.kind != AccessKind::Read
    }

    /// Whether both always touch the same bytes as the same type, given the same iterators.
    pub fn same_element(&self, other: &Access) -> bool {
        self.array == other.array
            && self.ty == other.ty
            && self.subscripts.is_some()
            && self.subscripts == other.subscripts
    }

    pub fn uses(&self, var: Var) -> bool {
        self.subscripts
            .as_ref()
            .is_none_or(|subscripts| subscripts.iter().any(|subscript| subscript.uses(var)))
    }
}

impl Array {
    pub fn is_temporary(&self) -> bool {
        matches!(self.storage, Storage::Temporary { .. })
    }

    /// A temporary with one cell for each iteration.
    pub fn is_scalar(&self) -> bool {
        self.is_temporary() && self.extents.is_empty()
    }

    /// Empty unless it is an array of rows.
    pub fn table_levels(&self) -> &[TableLevel] {
        match &self.storage {
            Storage::Rows { levels, .. } => levels,
            _ => &[],
        }
    }

    /// The number of subscripts of an array that has strides.
    pub fn rank(&self) -> usize {
        self.table_levels().len() + self.strides.len()
    }

    /// How many rows lie within the extents of an array of rows.
    pub fn row_count(&self) -> Expr {
        let extents = self.extents.iter().take(self.table_levels().len());
        extents.fold(Expr::from(1), |rows, (first, last)| {
            rows * Expr::max_of(last - first + 1, 0.into())
        })
    }

    /// The distance in bytes from the start of the array, or of the row for an array of rows.
    pub fn offset(&self, subscripts: &[Expr]) -> Expr {
        self.strides
            .iter()
            .rev()
            .zip(subscripts.iter().rev())
            .map(|(stride, subscript)| stride * subscript)
            .sum()
    }

    /// The offsets of the first byte that is touched and of the one after the last.
    pub fn byte_range(&self) -> (Expr, Expr) {
        let (first, last): (Vec<Expr>, Vec<Expr>) = self.extents.iter().cloned().unzip();
        (
            self.offset(&first),
            self.offset(&last) + i128::from(self.unit),
        )
    }
}

impl Statement {
    pub fn counters(&self) -> Vec<Var> {
        counters(&self.loops)
    }

    pub fn common_depth(&self, other: &Statement) -> usize {
        self.loops
            .iter()
            .zip(&other.loops)
            .take_while(|(ours, theirs)| ours == theirs)
            .count()
    }

    pub fn touches(&self, array: ArrayId) -> bool {
        self.accesses.iter().any(|access| access.array == array)
    }

    pub fn writes(&self, array: ArrayId) -> bool {
        self.accesses
            .iter()
            .any(|access| access.array == array && access.writes())
    }

    pub fn access_ids(&self) -> impl Iterator<Item = AccessId> + use<> {
        (0..self.accesses.len()).map(AccessId)
    }

    /// The same statement on another domain, under another name.
    pub fn restricted(&self, name: String, domain: Set) -> Result<Statement> {
        Ok(Statement {
            domain: domain.set_tuple_name(&name)?,
            name,
            ..self.clone()
        })
    }

    /// Only the nodes that `needed` names and those that they use, and only their accesses.
    pub fn pruned(&self, needed: impl Fn(NodeId, &Node<AccessId>) -> bool) -> Statement {
        let mut accesses = Vec::new();
        let mut keep = |id: &AccessId| {
            accesses.push(self.accesses[*id].clone());
            AccessId(accesses.len() - 1)
        };
        let body = crate::prune(&self.body, needed)
            .iter()
            .map(|node| node.map(&mut keep, Expr::clone, |id| id))
            .collect();
        Statement {
            accesses,
            body,
            ..self.clone()
        }
    }

    pub fn reduction(&self, operations: &[Operation]) -> Option<Reduction> {
        let (store, value) = match self
            .body
            .iter()
            .filter(|node| node.is_store())
            .collect::<Vec<_>>()[..]
        {
            [
                Node::Store {
                    place,
                    value,
                    address: None,
                    ..
                },
            ] => (*place, *value),
            _ => return None,
        };
        let used_once = |id: NodeId| {
            self.body
                .iter()
                .flat_map(Node::operands)
                .filter(|&user| user == id)
                .count()
                == 1
        };
        // Follows a chain of one operator, as in `(x + a) + b`, down to the load of `x`.
        let mut pending = vec![(value, None)];
        while let Some((id, chain)) = pending.pop() {
            match (&self.body[id.0], chain) {
                _ if !used_once(id) => {}
                (Node::Load { place, .. }, Some(operator))
                    if self.accesses[*place].same_element(&self.accesses[store]) =>
                {
                    return Some(Reduction {
                        read: *place,
                        write: store,
                        operator,
                    });
                }
                (
                    Node::Apply {
                        operation,
                        operands,
                        ..
                    },
                    _,
                ) => {
                    let reduction = operations[operation.0].reduction;
                    let continues = |found: &Accumulation| {
                        chain.is_none_or(|operator| operator == found.operator)
                    };
                    if let Some(found) = reduction.filter(continues) {
                        let accumulating = found
                            .operands
                            .iter()
                            .filter_map(|&position| operands.get(position));
                        pending
                            .extend(accumulating.map(|&operand| (operand, Some(found.operator))));
                    }
                }
                _ => {}
            }
        }
        None
    }
}

impl Scop {
    /// The statements that touch `array`.
    pub fn users(&self, array: ArrayId) -> Vec<StmtId> {
        let touches = |&id: &StmtId| self.statements[id].touches(array);
        self.statement_ids().filter(touches).collect()
    }

    pub fn statement_ids(&self) -> impl Iterator<Item = StmtId> + use<> {
        (0..self.statements.len()).map(StmtId)
    }

    pub fn array_ids(&self) -> impl Iterator<Item = ArrayId> + use<> {
        (0..self.arrays.len()).map(ArrayId)
    }

    /// The outermost source loop around `statement`, which a rewrite may have removed.
    pub fn nest_of(&self, statement: &Statement) -> Option<LoopId> {
        statement.loops.first().map(|&id| self.loops[id].nest)
    }

    /// Whether the source runs `statement` in blocks.
    pub fn is_blocked(&self, statement: &Statement) -> bool {
        (statement.loops.iter()).any(|&id| self.loops[id].is_unblocked)
    }

    /// Of the deepest source nest.
    pub fn depth(&self) -> usize {
        self.statements
            .iter()
            .map(|statement| statement.loops.len())
            .max()
            .unwrap_or(0)
    }

    /// The iterators that index a temporary.
    pub fn private_counters(&self, temporary: ArrayId) -> Vec<Var> {
        let access = self
            .statements
            .iter()
            .flat_map(|statement| &statement.accesses)
            .find(|access| access.array == temporary);
        let subscripts = access
            .and_then(|access| access.subscripts.as_deref())
            .unwrap_or_default();
        let private = subscripts
            .len()
            .saturating_sub(self.arrays[temporary].extents.len());
        subscripts[..private]
            .iter()
            .filter_map(Expr::as_var)
            .collect()
    }

    /// The total size of the bounding boxes of the accesses to each array, other than temporaries.
    pub fn touched_bytes(&self) -> Expr {
        let of_array = |array: &Array| {
            array.extents.iter().fold(
                Expr::from(i128::from(array.unit)),
                |bytes, (first, last)| bytes * (last - first + 1),
            )
        };
        self.arrays
            .iter()
            .filter(|array| !array.extents.is_empty() && !array.is_temporary())
            .map(of_array)
            .sum()
    }

    pub fn polyhedra(&self, statement: &Statement) -> Result<Vec<Polyhedron>> {
        self.spaces
            .polyhedra(&statement.domain, &statement.counters())
    }

    /// From the instances that make `access` to the cells that it touches.
    pub fn relation(&self, statement: &Statement, access: &Access) -> Result<Map> {
        let domain = match &access.domain {
            Some(part) => part
                .clone()
                .set_tuple_name(&statement.name)?
                .intersect(&statement.domain)?,
            None => statement.domain.clone(),
        };
        let array = &self.arrays[access.array];
        array
            .cells(&self.spaces, &domain, &statement.loops, access)?
            .set_tuple_name(Dim::Out, &array.name)
    }

    /// The source order, as one vector of equal length for all statements.
    pub fn original_schedule(&self, statement: &Statement) -> Result<Map> {
        let first_position = |depth: usize| {
            let inside = self
                .statements
                .iter()
                .filter(|other| statement.common_depth(other) > depth);
            let first = inside
                .map(|other| other.position)
                .min()
                .unwrap_or(statement.position);
            self.statements
                .iter()
                .filter(|other| statement.common_depth(other) >= depth && other.position < first)
                .count()
        };
        let mut time = Vec::new();
        for depth in 0..=self.depth() {
            let present = depth <= statement.loops.len();
            time.push(Expr::from(if present {
                first_position(depth) as i128
            } else {
                0
            }));
            time.push(
                statement
                    .loops
                    .get(depth)
                    .map_or(Expr::default(), |&id| id.into()),
            );
        }
        time.pop();
        let everywhere = Set::universe(statement.domain.get_space()?)?;
        self.spaces
            .relation(&everywhere, &statement.counters(), &time)
    }
}

impl Array {
    /// From each point of `domain` to the cells of this array that `access` touches there.
    pub fn cells(
        &self,
        spaces: &Spaces,
        domain: &Set,
        loops: &[LoopId],
        access: &Access,
    ) -> Result<Map> {
        let Some(subscripts) = &access.subscripts else {
            return Map::from_domain(domain)?.add_dims(Dim::Out, self.rank());
        };
        let first = spaces.relation(domain, &counters(loops), subscripts)?;
        let width = i128::from(access.ty.bytes() / self.unit);
        if width <= 1 || subscripts.is_empty() {
            return Ok(first);
        }
        let rank = subscripts.len();
        let dims: Vec<Var> = (0..2 * rank).map(Var::Symbol).collect();
        let step = |dim: usize| Expr::from(dims[rank + dim]) - dims[dim];
        let covered = (0..rank)
            .map(|dim| Cond::between(0, &step(dim), if dim + 1 == rank { width - 1 } else { 0 }));
        let pairs = spaces.restrict(&spaces.universe(2 * rank)?, &dims, &Cond::all(covered))?;
        first.apply_range(Map::from_range(pairs)?.move_dims(Dim::In, 0, Dim::Out, 0, rank)?)
    }
}

impl Names for Scop {
    fn var(&self, var: Var) -> String {
        match var {
            Var::Counter(id) => self.loops[id].name.clone(),
            Var::TargetCounter(id) => format!("{}'", self.loops[id].name),
            Var::Param(id) => self.params[id].name.clone(),
            Var::Local(id) => format!("c{}", id.0),
            Var::Lane => "lane".into(),
            Var::Symbol(index) => format!("e{index}"),
        }
    }
}
