//! Gives each temporary a register, or a part of one heap block.

use std::collections::BTreeMap;

use isl::{Error, Result};
use itertools::Itertools;
use lory_schedule::plan::{LINE_BYTES, Mode, Plan, ScheduleDim, TileDim, Tree};
use lory_schedule::{Ring, Temporary};
use lory_scop::{
    Access, Allocation, Array, ArrayId, Assumption, AssumptionReason, Cond, Expr, LocalId,
    Polyhedron, Scop, StmtId, Storage, Test, Type, Var,
};

use crate::layout::Layout;
use crate::place::{Place, RegisterId, Registers, Role};

/// Temporaries may take as much memory as the arrays that the region touches, or this much if that is more.
/// `Options::max_added_bytes` caps both.
const ALWAYS_AFFORDABLE_BYTES: i128 = 64 * 1024;

#[derive(Default)]
pub struct Placement {
    pub layout: Layout,
    /// The temporaries that are registers.
    pub registers: BTreeMap<ArrayId, RegisterId>,
    /// What the model's own new arrays take of the heap block.
    declared_bytes: Expr,
    /// The dimensions that a temporary in memory keeps, outermost first.
    kept_dims: BTreeMap<ArrayId, Vec<usize>>,
    pub windows: Vec<Window>,
    rings: Vec<Ring>,
}

/// A dimension of a temporary that is contracted to the size of a tile. Its subscript counts from the tile's `origin`.
pub struct Window {
    array: ArrayId,
    dim: usize,
    pub tile: TileDim,
    /// What the tile's dimension adds to the subscript.
    shift: i128,
    /// The subscript's least value anywhere.
    least: Expr,
    /// While the inside of a tile is built, the variable with the subscript of its first cell.
    pub origin: Option<LocalId>,
}

impl Window {
    pub fn origin_in_tile(&self, first_point: LocalId) -> Expr {
        Expr::max_of(Expr::from(first_point) - self.shift, self.least.clone())
    }
}

/// Orders the dimensions that a scalar temporary keeps: the one that fills vectors goes last, after that of the
/// innermost loop.
fn in_storage_order(scop: &Scop, tree: &Tree, array: ArrayId, kept: &[usize]) -> Vec<usize> {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Walker {
        LoopAtDepth(usize),
        VectorLoop,
        KernelColumns,
    }
    let private = scop.private_counters(array);
    let deepest = scop
        .users(array)
        .into_iter()
        .max_by_key(|&id| scop.statements[id].loops.len())
        .expect("a temporary in memory has users");
    let path = tree.path(deepest);
    let fastest_walker = |&dim: &usize| {
        let walks = |schedule: &ScheduleDim| schedule[&deepest].uses(private[dim]);
        let walker = |(depth, node): (usize, &&Tree)| match node {
            Tree::Loop(inner) if walks(&inner.schedule) => Some(match inner.mode {
                Mode::Vector { .. } => Walker::VectorLoop,
                _ => Walker::LoopAtDepth(depth),
            }),
            Tree::Kernel(kernel) if walks(&kernel.columns.as_ref()?.dim.schedule) => {
                Some(Walker::KernelColumns)
            }
            _ => None,
        };
        path.iter().enumerate().filter_map(walker).max()
    };
    kept.iter().copied().sorted_by_key(fastest_walker).collect()
}

impl Placement {
    pub fn new(scop: &Scop, plan: &Plan, registers: &mut Registers) -> Result<Placement> {
        let mut layout = Layout {
            arrays: scop.arrays.clone(),
            per_thread: (plan.temporaries().filter(|one| one.is_per_thread))
                .map(|one| one.array)
                .collect(),
            ..Layout::default()
        };
        let mut stack_bytes = Expr::default();
        for (id, array) in scop.array_ids().zip(&scop.arrays) {
            let used = match array.allocation() {
                Some(Allocation::Heap) => &mut layout.heap_bytes,
                Some(Allocation::Stack) => &mut stack_bytes,
                None => continue,
            };
            layout.offsets.insert(id, &*used - array.byte_range().0);
            *used = &*used + whole_lines(&array.allocated_bytes());
        }
        layout.stack_bytes = stack_bytes.constant_term() as u32;
        let mut placement = Placement {
            declared_bytes: layout.heap_bytes.clone(),
            layout,
            ..Placement::default()
        };
        for temporary in plan.temporaries() {
            let (id, kept) = (
                temporary.array,
                &temporary.dims.iter().map(|kept| kept.dim).collect_vec(),
            );
            match scop.arrays[id].storage {
                Storage::Temporary { ty } if kept.is_empty() => {
                    placement
                        .registers
                        .insert(id, registers.add(ty, 1, Role::Temporary));
                }
                _ if scop.arrays[id].is_scalar() => placement.allocate(
                    scop,
                    temporary,
                    in_storage_order(scop, &plan.tree, id, kept),
                )?,
                _ => placement.allocate(scop, temporary, kept.clone())?,
            }
        }
        plan.rings().for_each(|ring| placement.allocate_ring(ring));
        Ok(placement)
    }

    fn allocate_ring(&mut self, ring: Ring) {
        let layout = &mut self.layout;
        let array = &mut layout.arrays[ring.array];
        array.storage = Storage::Temporary {
            ty: Type::Int(8 * array.unit),
        };
        array.extents[ring.dim] = (0.into(), i128::from(ring.rows - 1).into());
        let mut bytes = Expr::from(i128::from(array.unit));
        for (dim, (first, last)) in array.extents.iter().enumerate().rev() {
            array.strides[dim] = bytes.clone();
            bytes = bytes * Expr::max_of(last - first + 1, 1.into());
        }
        (layout.offsets).insert(ring.array, &layout.heap_bytes - array.byte_range().0);
        layout.heap_bytes = &layout.heap_bytes + whole_lines(&bytes);
        self.rings.push(ring);
    }

    fn allocate(&mut self, scop: &Scop, staged: &Temporary, kept: Vec<usize>) -> Result<()> {
        let array = staged.array;
        let private = scop.private_counters(array);
        let pieces: Vec<Vec<Polyhedron>> = scop
            .users(array)
            .into_iter()
            .map(|id| scop.polyhedra(&scop.statements[id]))
            .try_collect()?;
        let layout = &mut self.layout;
        let temporary = &mut layout.arrays[array];
        let mut bytes = Expr::from(i128::from(temporary.unit));
        let cells = std::mem::take(&mut temporary.extents);
        for &dim in kept.iter().rev() {
            let extent = match private.get(dim) {
                Some(&counter) => {
                    Polyhedron::extremes(&pieces.concat(), &counter.into(), &Var::is_param)
                }
                None => cells.get(dim - private.len()).cloned(),
            };
            let (mut first, mut last) =
                extent.ok_or(Error::Failed("a temporary has no bound".into()))?;
            let tile = staged.dims.iter().find(|kept| kept.dim == dim);
            if let Some(tile) = tile.and_then(|kept| kept.tile.clone()) {
                last = Expr::min_of(last - &first, i128::from(tile.size - 1).into());
                self.windows.push(Window {
                    array,
                    dim,
                    shift: tile.schedule[&scop.users(array)[0]].constant_term(),
                    tile,
                    least: std::mem::take(&mut first),
                    origin: None,
                });
            }
            temporary.strides.insert(0, bytes.clone());
            bytes = bytes * Expr::max_of(&last - &first + 1, 1.into());
            temporary.extents.insert(0, (first, last));
        }
        let used = if layout.per_thread.contains(&array) {
            &mut layout.bytes_per_thread
        } else {
            &mut layout.heap_bytes
        };
        layout
            .offsets
            .insert(array, &*used - temporary.byte_range().0);
        *used = &*used + whole_lines(&bytes);
        self.kept_dims.insert(array, kept);
        Ok(())
    }

    /// Kernels run one after another, so they share the scratch buffer.
    pub fn need_scratch(&mut self, bytes: u32) {
        let bytes = bytes.next_multiple_of(LINE_BYTES);
        self.layout.scratch_bytes = self.layout.scratch_bytes.max(bytes);
    }

    /// An array whose first subscript picks one of `slices` boxes, each in cache lines of its own.
    pub fn allocate_partials(
        &mut self,
        ty: Type,
        slices: i128,
        mut extents: Vec<(Expr, Expr)>,
    ) -> ArrayId {
        let (mut strides, mut bytes) = (Vec::new(), Expr::from(i128::from(ty.bytes())));
        for (first, last) in extents.iter().rev() {
            strides.insert(0, bytes.clone());
            bytes = bytes * Expr::max_of(last - first + 1, 1.into());
        }
        let slice_bytes = whole_lines(&bytes);
        strides.insert(0, slice_bytes.clone());
        extents.insert(0, (0.into(), (slices - 1).into()));
        let layout = &mut self.layout;
        let id = ArrayId(layout.arrays.len());
        layout.arrays.push(Array {
            name: format!("Partial{}", id.0),
            storage: Storage::Temporary { ty },
            strides,
            unit: ty.bytes(),
            extents,
        });
        let offset = &layout.heap_bytes - layout.arrays[id].byte_range().0;
        layout.offsets.insert(id, offset);
        layout.heap_bytes = &layout.heap_bytes + slice_bytes * slices;
        id
    }

    /// What the run-time check must test of the temporaries' size, if there are any in memory.
    pub fn limit(&self, scop: &Scop, most_bytes: u64) -> Option<Assumption> {
        let layout = &self.layout;
        let bytes = &layout.heap_bytes - &self.declared_bytes + &layout.bytes_per_thread;
        let affordable = Expr::max_of(scop.touched_bytes(), ALWAYS_AFFORDABLE_BYTES.into());
        let room = i128::from(most_bytes) - i128::from(layout.scratch_bytes + LINE_BYTES);
        let fits = Cond::le(&bytes, affordable).and(Cond::le(&bytes, room));
        (!bytes.is_zero()).then_some(Assumption {
            reason: AssumptionReason::FitsInMemory,
            test: Test::Holds(fits),
        })
    }

    /// In terms of the statement's iterators.
    pub fn place(&self, access: &Access) -> Place {
        let Access {
            array,
            ty,
            mut align,
            ..
        } = *access;
        if let Some(&register) = self.registers.get(&array) {
            return Place::Register(register);
        }
        let Some(all) = &access.subscripts else {
            return Place::Anywhere { array, align };
        };
        let subscript = |&dim: &usize| {
            let window = (self.windows.iter()).find(|one| (one.array, one.dim) == (array, dim));
            match window {
                Some(window) => &all[dim] - window.origin.expect("the checker has found its tiles"),
                None => all[dim].clone(),
            }
        };
        let mut subscripts: Vec<Expr> = match self.kept_dims.get(&array) {
            Some(kept) => kept.iter().map(subscript).collect(),
            None => all.clone(),
        };
        if let Some(ring) = self.rings.iter().find(|ring| ring.array == array) {
            subscripts[ring.dim] = subscripts[ring.dim].modulo(ring.rows.into());
            align = align.min(self.layout.arrays[array].unit);
        }
        Place::Element {
            array,
            subscripts,
            ty,
            align,
        }
    }

    /// Whether a per-thread array is used both by `statements` and by other statements.
    pub fn splits_per_thread_array(&self, scop: &Scop, statements: &[StmtId]) -> bool {
        self.layout.per_thread.iter().any(|&array| {
            !scop
                .users(array)
                .into_iter()
                .map(|id| statements.contains(&id))
                .all_equal()
        })
    }

    /// The registers that are private to one iteration of the loops along `dims`, each with the statements that use it.
    pub fn private_registers(
        &self,
        scop: &Scop,
        dims: &[&ScheduleDim],
    ) -> Vec<(RegisterId, Vec<StmtId>)> {
        let is_private = |array: ArrayId| {
            let private = scop.private_counters(array);
            let is_within = |dim: &&ScheduleDim| {
                let shared = scop
                    .users(array)
                    .into_iter()
                    .map(|id| dim.get(&id))
                    .all_equal_value();
                let Ok(Some(value)) = shared else {
                    return false;
                };
                !value.mentions(&|var| var.is_counter() && !private.contains(&var))
            };
            dims.iter().all(is_within) && scop.results.iter().all(|result| result.array != array)
        };
        self.registers
            .iter()
            .filter(|(array, _)| is_private(**array))
            .map(|(array, register)| (*register, scop.users(*array)))
            .collect()
    }
}

fn whole_lines(bytes: &Expr) -> Expr {
    bytes.ceil_div(LINE_BYTES.into()) * i128::from(LINE_BYTES)
}
