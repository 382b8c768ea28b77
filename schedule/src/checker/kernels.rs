//! What a register kernel needs besides the right order.
//!
//! A value that is packed into the panel cannot go stale, so that needs no check here. Two reads of one cell of the
//! panel have the same column and depth. A write that runs between them has that column and depth too, and a row
//! between theirs. The domain is convex, so it contains the write's point. The dependence from the write to the second
//! read would then start in a full range (see [`Kernel`]), which `order` forbids.

use itertools::Itertools;
use lory_scop::{Access, AccessId, Expr, Node, Scop, StmtId};

use super::{Violation, require};
use crate::Stage;
use crate::names::StatementName;
use crate::plan::{
    Columns, Kernel, LINE_BYTES, MAX_SCRATCH_BYTES, Movements, Plan, ScheduleDim, frame, invert,
};

pub fn check(scop: &Scop, plan: &Plan) -> Result<(), Violation> {
    for (kernel, outer) in plan.tree.kernels() {
        let holds_temporary = plan.temporaries().any(|temporary| {
            let users = scop.users(temporary.array);
            !users.is_empty() && users.iter().all(|&id| kernel.edge.contains(id))
        });
        require(
            !holds_temporary,
            "a kernel cannot hold all the statements that use a temporary",
        )?;
        check_kernel_shape(scop, kernel, &outer)?;
        let Some(columns) = &kernel.columns else {
            continue;
        };
        let main = kernel.main[0];
        check_padding(scop, main)?;
        check_copies(scop, plan, kernel, columns, &outer)?;
    }
    Ok(())
}

/// The main statements do the same thing, and cover the stated domain exactly once.
fn check_kernel_shape(
    scop: &Scop,
    kernel: &Kernel,
    outer: &[&ScheduleDim],
) -> Result<(), Violation> {
    let vars = (0..outer.len() + kernel.band().len())
        .map(frame)
        .collect_vec();
    let point = vars.iter().map(|&var| Expr::from(var)).collect_vec();
    let mut uncovered = scop.spaces.restrict(
        &scop.spaces.universe(vars.len())?,
        &vars,
        &kernel.covers(&point),
    )?;
    let mut bodies = Vec::new();
    for id in &kernel.main {
        let statement = &scop.statements[*id];
        let schedules = outer
            .iter()
            .copied()
            .chain(kernel.band())
            .map(|schedule| schedule[id].clone())
            .collect_vec();
        let counters = invert(statement, &schedules, &point).ok_or(Violation::Malformed(
            "a kernel must fix all iterators".into(),
        ))?;
        let in_frame = |expr: &Expr| expr.substitute(&|var| counters.get(&var).cloned());
        let place = |id: &AccessId| {
            let access = &statement.accesses[*id];
            (
                *id,
                access.array,
                access
                    .subscripts
                    .iter()
                    .flatten()
                    .map(in_frame)
                    .collect_vec(),
            )
        };
        bodies.push(
            statement
                .body
                .iter()
                .map(|node| node.map(place, in_frame, |id| id))
                .collect::<Vec<Node<_>>>(),
        );
        let image = scop
            .spaces
            .relation(&statement.domain, &statement.counters(), &schedules)?
            .range()?;
        require(
            image.is_subset(&uncovered)?,
            "a kernel's statements must not overlap",
        )?;
        uncovered = uncovered.subtract(image)?;
    }
    require(
        bodies.iter().all_equal(),
        "a kernel's statements must be alike",
    )?;
    require(
        uncovered.intersect_params(&scop.context)?.is_empty()?,
        "a kernel must not add instances",
    )
}

/// A register tile also computes in lanes and rows that lie outside the domain, on copies of other operands.
fn check_padding(scop: &Scop, main: StmtId) -> Result<(), Violation> {
    let is_harmless = |node: &Node<_>| match node {
        Node::Apply {
            operation, guard, ..
        } => {
            let operation = &scop.operations[*operation];
            operation.speculatable
                || (guard.is_some() && !operation.has_effects && operation.field.is_some())
        }
        _ => node.guard().is_none(),
    };
    let name = StatementName(main);
    require(
        scop.statements[main].body.iter().all(is_harmless),
        format_args!(
            "{name} has a guard or may trap, so it cannot run on a register tile's padding"
        ),
    )
}

/// A tile's padding may lie outside the arrays, so each access that moves along the columns must go through a copy: the
/// panel or registers. Together the copies must fit in the scratch buffer.
fn check_copies(
    scop: &Scop,
    plan: &Plan,
    kernel: &Kernel,
    columns: &Columns,
    outer: &[&ScheduleDim],
) -> Result<(), Violation> {
    let main = kernel.main[0];
    let (statement, name) = (&scop.statements[main], StatementName(main));
    let moves =
        Movements::of(scop, kernel, outer).map_err(|rule| Violation::Malformed(rule.into()))?;
    let (mut bytes, mut copied) = (0u64, Vec::<&Access>::new());
    for id in statement.access_ids() {
        let access = &statement.accesses[id];
        let movement = moves.of_access(access);
        require(
            !access.writes() || movement == Some([true, true, false]),
            format_args!(
                "what {name} writes must move along rows and columns, and not along the depth"
            ),
        )?;
        let [is_packed, is_held] = [Stage::Panel(main, id), Stage::Registers(main, id)]
            .map(|stage| plan.stages.contains(&stage));
        let rows = match (movement, is_packed, is_held) {
            (Some([false, true, true]), true, false) => columns.depth_block,
            (Some([_, true, false]), false, true) => kernel.rows.size,
            (Some([_, false, _]), false, false) => continue,
            (None | Some([true, true, true]), ..) => {
                return require(
                    false,
                    format_args!(
                        "{name} reads an array that is not affine, or that moves along rows, columns and depth"
                    ),
                );
            }
            _ => {
                return require(
                    false,
                    "a kernel must copy just what moves along its columns",
                );
            }
        };
        if !copied.iter().any(|other| other.same_element(access)) {
            copied.push(access);
            let copy = u64::from(rows) * u64::from(columns.dim.size * access.ty.bytes());
            bytes += copy.next_multiple_of(LINE_BYTES.into());
        }
    }
    require(
        bytes <= MAX_SCRATCH_BYTES.into(),
        format_args!(
            "the kernel's copies take {bytes} bytes, past the limit of {MAX_SCRATCH_BYTES}"
        ),
    )
}
