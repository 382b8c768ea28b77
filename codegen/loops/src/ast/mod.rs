//! IslAst: the loops that run a plan, and the condition under which they may.

mod kernel;
mod outline;
mod parallelism;
mod partials;
mod print;
mod row_factors;
mod scan;
mod scope;
mod storage;
mod tiles;
mod vector_tile;

use std::collections::{BTreeMap, BTreeSet};

use isl::Result;
use lory_scop::checker::CheckedPlan;
use lory_scop::dependences::Dependences;
use lory_scop::plan::{LINE_BYTES, MAX_FRAME_BUFFER_BYTES, Plan, Sharing, Tree};
use lory_scop::{Array, ArrayId, Assumption, Expr, IrValue, Scop, StmtId, Test, Type};

use crate::code::{Code, Register, RegisterId};
use crate::{Options, Target};
pub use outline::outline;
use parallelism::Parallelisms;
use scope::Scope;
use storage::Storage;

#[derive(Clone, Debug)]
pub struct Ast {
    pub code: Code,
    /// The run condition.
    pub assumptions: Vec<Assumption>,
    /// The model's arrays, with strides for the temporaries that are in memory.
    pub arrays: Vec<Array>,
    /// Where each of those starts in the region's one heap block.
    pub block_offsets: BTreeMap<ArrayId, Expr>,
    pub heap_bytes: Expr,
    /// The arrays that start in a thread's own part of that block, and the size of such a part.
    pub per_thread: BTreeSet<ArrayId>,
    pub bytes_per_thread: Expr,
    /// Of the buffer that takes the place of that block for new arrays on the stack.
    pub stack_bytes: u32,
    pub scratch_bytes: u32,
    pub registers: Vec<Register>,
    pub results: Vec<(IrValue, RegisterId)>,
}

impl Ast {
    /// Whether the buffers of a fixed size go on the stack.
    pub fn fits_in_frame(&self) -> bool {
        self.scratch_bytes + self.stack_bytes <= MAX_FRAME_BUFFER_BYTES
    }

    pub fn needs_heap(&self) -> bool {
        !self.fits_in_frame()
            || !self.heap_bytes.is_zero()
            || !self.per_thread.is_empty()
            || self
                .assumptions
                .iter()
                .any(|assumption| matches!(assumption.test, Test::RowsApart { .. }))
    }
}

struct Builder<'a> {
    scop: &'a Scop,
    root: &'a Tree,
    sharing: &'a BTreeMap<StmtId, Sharing>,
    target: Target,
    parallelisms: Parallelisms,
    storage: Storage,
    registers: Vec<Register>,
    scratch_bytes: u32,
}

pub fn build_ast(
    scop: &Scop,
    dependences: &Dependences,
    plan: &CheckedPlan,
    target: Target,
    options: &Options,
) -> Result<Ast> {
    let mut builder = Builder::new(scop, dependences, plan, target)?;
    let code = builder.scan(
        &plan.tree,
        &Scope::outermost(scop, &plan.conditions, options.use_context)?,
    )?;
    let unused = code.unused_local();
    let code = builder.slice_reductions(code, unused);
    let Builder {
        storage,
        registers,
        scratch_bytes,
        ..
    } = builder;
    Ok(Ast {
        code,
        assumptions: plan
            .conditions
            .iter()
            .chain(&scop.assumptions)
            .cloned()
            .chain(storage.limit(scop))
            .collect(),
        results: scop
            .results
            .iter()
            .map(|result| (result.value, storage.registers[&result.array]))
            .collect(),
        arrays: storage.arrays,
        block_offsets: storage.block_offsets,
        heap_bytes: storage.heap_bytes,
        per_thread: storage.per_thread,
        bytes_per_thread: storage.bytes_per_thread,
        stack_bytes: storage.stack_bytes.constant_term() as u32,
        scratch_bytes: scratch_bytes.next_multiple_of(LINE_BYTES),
        registers,
    })
}

impl<'a> Builder<'a> {
    fn new(
        scop: &'a Scop,
        dependences: &Dependences,
        plan: &'a Plan,
        target: Target,
    ) -> Result<Self> {
        let ctx = scop.spaces.ctx();
        // Loop variables must be the plan's schedule dimensions, and each loop must have one upper bound.
        ctx.set_ast_build_scale_strides(0)?;
        ctx.set_ast_build_atomic_upper_bound(1)?;
        // A statement of the last iteration must stay on the thread whose copy it reads.
        ctx.set_ast_build_group_coscheduled((!plan.per_thread.is_empty()).into())?;
        let mut registers = Vec::new();
        let storage = Storage::new(scop, plan, &mut registers)?;
        let parallelisms = parallelism::classify(scop, dependences, &plan.tree)?;
        let (root, sharing) = (&*plan.tree, &plan.sharing);
        Ok(Builder {
            scop,
            root,
            sharing,
            target,
            parallelisms,
            storage,
            registers,
            scratch_bytes: 0,
        })
    }
    fn register(&mut self, ty: Type, lanes: u32) -> RegisterId {
        self.registers.push(Register { ty, lanes });
        RegisterId(self.registers.len() - 1)
    }
}
