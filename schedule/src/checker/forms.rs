//! What code generation can make, whatever the dependences allow.

use itertools::Itertools;
use lory_scop::{Access, Node, NodeId, Scop, Statement, StmtId, Type};

use super::{Violation, require};
use crate::names::StatementName;
use crate::plan::{Mode, Plan, ScheduleDim, Tree};

/// The nodes of all unrolled copies of a statement. LLVM would take minutes on many more.
const MAX_UNROLLED_NODES: usize = 1 << 15;

/// The time to find the bounds of tiles grows steeply with the dimensions that cut a statement beyond its own.
const MAX_SURPLUS_TILE_DIMS: usize = 2;

/// What the nodes above have done to a subtree.
#[derive(Clone, Default)]
struct Context<'t> {
    outer: Vec<&'t ScheduleDim>,
    copies: usize,
    is_vector: bool,
    /// In a vectorized or jammed loop, or in a kernel.
    is_fine_grained: bool,
    is_threaded: bool,
}

pub fn check(scop: &Scop, plan: &Plan) -> Result<(), Violation> {
    let statements = plan.tree.statements().into_iter().sorted();
    require(
        statements.eq(scop.statement_ids()),
        "each statement must run once",
    )?;
    for id in scop.statement_ids() {
        let path = plan.tree.path(id);
        let cuts = path.iter().flat_map(|node| match node {
            Tree::Tiles(tiles) => &tiles.dims[..],
            _ => &[],
        });
        let cuts = cuts
            .map(|dim| &dim.schedule[&id] - dim.schedule[&id].constant_term())
            .collect_vec();
        let most = scop.depth() + MAX_SURPLUS_TILE_DIMS;
        require(
            cuts.len() <= 2 * most && cuts.iter().unique().count() <= most,
            format_args!("{} is tiled along too many dimensions", StatementName(id)),
        )?;
        let threaded = path.iter().filter(|node| node.is_threaded()).count();
        require(
            threaded == usize::from(plan.sharing.contains_key(&id)),
            "threads cannot nest",
        )?;
    }
    let outermost = Context {
        copies: 1,
        ..Context::default()
    };
    check_node(scop, &plan.tree, outermost)
}

fn check_node<'t>(scop: &Scop, tree: &'t Tree, mut context: Context<'t>) -> Result<(), Violation> {
    if context.is_fine_grained {
        let is_coarse = tree.is_threaded() || matches!(tree, Tree::Tiles(_) | Tree::Kernel(_));
        require(
            !is_coarse,
            "tiles, kernels and threads cannot lie in a vectorized or unrolled loop, or in a kernel",
        )?;
    }
    context.is_threaded |= tree.is_threaded();
    match tree {
        Tree::Statement(id) => return check_statement(scop, *id, &context),
        Tree::Sequence(_) => {}
        Tree::Tiles(tiles) => {
            let mut dims = tiles.dims.iter();
            require(
                dims.all(|dim| {
                    tiles
                        .body
                        .can_be_cut_along(scop, &context.outer, &dim.schedule)
                }),
                "tiles must cut a kernel's statements alike",
            )?;
        }
        Tree::Loop(inner) => {
            let (lanes, copies) = inner.mode.lanes_and_copies();
            require(
                lanes == 1 || !context.is_vector,
                "vectorized loops cannot nest",
            )?;
            context.outer.push(&inner.schedule);
            context.copies = context.copies.saturating_mul(copies as usize);
            context.is_vector |= lanes > 1;
            context.is_fine_grained |= inner.mode != Mode::Sequential;
        }
        Tree::Kernel(kernel) => {
            let columns = kernel.columns.as_ref();
            let vectors = columns.map_or(1, |columns| columns.dim.size / columns.lanes);
            let in_tile = Context {
                copies: (kernel.rows.size * vectors) as usize,
                is_vector: columns.is_some(),
                ..context.clone()
            };
            check_statement(scop, kernel.main[0], &in_tile)?;
            context.is_fine_grained = true;
        }
    }
    (tree.children().iter()).try_for_each(|child| check_node(scop, child, context.clone()))
}

fn check_statement(scop: &Scop, id: StmtId, context: &Context) -> Result<(), Violation> {
    let (statement, name) = (&scop.statements[id], StatementName(id));
    let size = statement.body.len().saturating_mul(context.copies);
    require(
        context.copies == 1 || size <= MAX_UNROLLED_NODES,
        format_args!("{} copies of {name} are too much code", context.copies),
    )?;
    require(
        !context.is_vector || has_vector_form(scop, statement),
        format_args!("{name} has no vector form"),
    )?;
    let is_thread_bound = |node: &Node<_>| matches!(node, Node::Apply { operation, .. } if scop.operations[*operation].thread_bound);
    require(
        !context.is_threaded || !statement.body.iter().any(is_thread_bound),
        format_args!("{name} makes a call that must stay on its thread"),
    )
}

fn has_vector_form(scop: &Scop, statement: &Statement) -> bool {
    statement.body.iter().enumerate().all(|(index, node)| {
        let ty = Node::type_of(&statement.body, NodeId(index), &scop.operations);
        let has_form = match node {
            Node::Touch { .. } => false,
            Node::Load { place, address, .. } | Node::Store { place, address, .. } => {
                let Access { array, ty, .. } = statement.accesses[*place];
                address.is_none() && (ty.packs_into_vectors() || scop.arrays[array].is_temporary())
            }
            Node::Apply { operation, .. } => {
                let operation = &scop.operations[*operation];
                !operation.has_effects || operation.is_libm_sqrt
            }
            _ => true,
        };
        has_form && (ty.packs_into_vectors() || ty == Type::BOOL)
    })
}
