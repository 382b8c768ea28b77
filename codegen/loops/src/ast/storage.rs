//! Gives each temporary a register, or a part of one heap block.

use std::collections::{BTreeMap, BTreeSet};

use isl::{Error, Result};
use itertools::Itertools;
use lory_scop::plan::LINE_BYTES;
use lory_scop::plan::{Mode, Plan, ScheduleDim, Tree};
use lory_scop::{
    Access, Allocation, Array, ArrayId, Assumption, AssumptionReason, Cond, Expr, Polyhedron, Scop,
    StmtId, Test, Type, Var,
};

use crate::code::{Place, Register, RegisterId};

/// Temporaries may take as much as the arrays that the region touches, or else this.
const ALWAYS_AFFORDABLE_BYTES: i128 = 64 * 1024;
/// Times any number of threads, this still fits in 63 bits.
const MAX_BYTES_PER_THREAD: i128 = 1 << 31;

#[derive(Default)]
pub struct Storage {
    pub arrays: Vec<Array>,
    pub registers: BTreeMap<ArrayId, RegisterId>,
    pub block_offsets: BTreeMap<ArrayId, Expr>,
    pub heap_bytes: Expr,
    /// These start at their `block_offsets` in a part that each thread has to itself.
    pub per_thread: BTreeSet<ArrayId>,
    pub bytes_per_thread: Expr,
    /// The parts of the heap block and of the stack that the model's own new arrays take.
    declared_bytes: Expr,
    pub stack_bytes: Expr,
    /// The dimensions that a temporary in memory keeps, outermost first.
    layouts: BTreeMap<ArrayId, Vec<usize>>,
}

fn users(scop: &Scop, array: ArrayId) -> impl Iterator<Item = StmtId> {
    scop.statement_ids()
        .filter(move |&id| scop.statements[id].touches(array))
}

impl Storage {
    pub fn new(scop: &Scop, plan: &Plan, registers: &mut Vec<Register>) -> Result<Storage> {
        let mut storage = Storage {
            arrays: scop.arrays.clone(),
            per_thread: plan.per_thread.clone(),
            ..Storage::default()
        };
        for (id, array) in scop.array_ids().zip(&scop.arrays) {
            let used = match array.allocation() {
                Some(Allocation::Heap) => &mut storage.heap_bytes,
                Some(Allocation::Stack) => &mut storage.stack_bytes,
                None => continue,
            };
            storage
                .block_offsets
                .insert(id, &*used - array.byte_range().0);
            *used = &*used + whole_lines(&array.allocated_bytes());
        }
        storage.declared_bytes = storage.heap_bytes.clone();
        for (&array, kept) in &plan.temporaries {
            match scop.arrays[array].storage {
                lory_scop::Storage::Temporary { ty } if kept.is_empty() => {
                    storage.registers.insert(array, RegisterId(registers.len()));
                    registers.push(Register { ty, lanes: 1 });
                }
                _ => storage.allocate(scop, &plan.tree, array, kept)?,
            }
        }
        Ok(storage)
    }

    fn allocate(&mut self, scop: &Scop, tree: &Tree, array: ArrayId, kept: &[usize]) -> Result<()> {
        let private = scop.private_counters(array);
        let deepest = users(scop, array)
            .max_by_key(|&id| scop.statements[id].loops.len())
            .expect("a temporary in memory has users");
        let path = tree.path(deepest);
        // The dimension that fills vectors goes last, after that of the innermost loop.
        let nearness = |&dim: &usize| {
            let of_node = |(depth, node): (usize, &&Tree)| match node {
                Tree::Loop(inner) if inner.schedule[&deepest].uses(private[dim]) => {
                    Some(if matches!(inner.mode, Mode::Vector { .. }) {
                        100
                    } else {
                        depth
                    })
                }
                Tree::Kernel(kernel)
                    if kernel.columns.as_ref()?.dim.schedule[&deepest].uses(private[dim]) =>
                {
                    Some(200)
                }
                _ => None,
            };
            path.iter().enumerate().filter_map(of_node).max()
        };
        let layout = if scop.arrays[array].is_scalar() {
            kept.iter().copied().sorted_by_key(nearness).collect_vec()
        } else {
            kept.to_vec()
        };
        let pieces: Vec<Vec<Polyhedron>> = users(scop, array)
            .map(|id| scop.polyhedra(&scop.statements[id]))
            .try_collect()?;
        let temporary = &mut self.arrays[array];
        let (mut bytes, cells) = (
            Expr::from(i128::from(temporary.unit)),
            std::mem::take(&mut temporary.extents),
        );
        for &dim in layout.iter().rev() {
            let extent = match private.get(dim) {
                Some(&counter) => {
                    Polyhedron::extremes(&pieces.concat(), &counter.into(), &Var::is_param)
                }
                None => cells.get(dim - private.len()).cloned(),
            };
            let (first, last) = extent.ok_or(Error::Failed("a temporary has no bound".into()))?;
            temporary.strides.insert(0, bytes.clone());
            bytes = bytes * Expr::max_of(&last - &first + 1, 1.into());
            temporary.extents.insert(0, (first, last));
        }
        let used = if self.per_thread.contains(&array) {
            &mut self.bytes_per_thread
        } else {
            &mut self.heap_bytes
        };
        self.block_offsets
            .insert(array, &*used - temporary.byte_range().0);
        *used = &*used + whole_lines(&bytes);
        self.layouts.insert(array, layout);
        Ok(())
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
        let (id, storage) = (
            ArrayId(self.arrays.len()),
            lory_scop::Storage::Temporary { ty },
        );
        self.arrays.push(Array {
            name: format!("Partial{}", id.0),
            storage,
            strides,
            unit: ty.bytes(),
            extents,
        });
        self.block_offsets
            .insert(id, &self.heap_bytes - self.arrays[id].byte_range().0);
        self.heap_bytes = &self.heap_bytes + slice_bytes * slices;
        id
    }

    pub fn limit(&self, scop: &Scop) -> Option<Assumption> {
        let bytes = &self.heap_bytes - &self.declared_bytes + &self.bytes_per_thread;
        let fits = Cond::le(
            &bytes,
            Expr::max_of(scop.touched_bytes(), ALWAYS_AFFORDABLE_BYTES.into()),
        )
        .and(Cond::le(&self.bytes_per_thread, MAX_BYTES_PER_THREAD));
        (!bytes.is_zero()).then_some(Assumption {
            reason: AssumptionReason::FitsInMemory,
            test: Test::Holds(fits),
        })
    }

    /// In terms of the statement's iterators.
    pub fn place(&self, access: &Access) -> Place {
        let Access {
            array, ty, align, ..
        } = *access;
        match (
            self.registers.get(&array),
            &access.subscripts,
            self.layouts.get(&array),
        ) {
            (Some(&register), ..) => Place::Register(register),
            (_, None, _) => Place::Anywhere { array, align },
            (_, Some(all), Some(layout)) => Place::Element {
                array,
                subscripts: layout.iter().map(|&dim| all[dim].clone()).collect(),
                ty,
                align,
            },
            (_, Some(all), None) => Place::Element {
                array,
                subscripts: all.clone(),
                ty,
                align,
            },
        }
    }

    /// Whether `statements` have only some of the users of an array that a thread has to itself.
    pub fn splits_per_thread_array(&self, scop: &Scop, statements: &[StmtId]) -> bool {
        self.per_thread.iter().any(|&array| {
            !users(scop, array)
                .map(|id| statements.contains(&id))
                .all_equal()
        })
    }

    /// The registers whose values do not outlive one value of each of `dims`, each with its users.
    pub fn private_registers(
        &self,
        scop: &Scop,
        dims: &[&ScheduleDim],
    ) -> Vec<(RegisterId, Vec<StmtId>)> {
        let is_private = |array: ArrayId| {
            let private = scop.private_counters(array);
            let is_within = |dim: &&ScheduleDim| {
                let shared = users(scop, array).map(|id| dim.get(&id)).all_equal_value();
                matches!(shared, Ok(Some(dim)) if dim.vars().iter().all(|var| !var.is_counter() || private.contains(var)))
            };
            dims.iter().all(is_within) && scop.results.iter().all(|result| result.array != array)
        };
        self.registers
            .iter()
            .filter(|(array, _)| is_private(**array))
            .map(|(array, register)| (*register, users(scop, *array).collect()))
            .collect()
    }
}

fn whole_lines(bytes: &Expr) -> Expr {
    bytes.ceil_div(LINE_BYTES.into()) * i128::from(LINE_BYTES)
}
