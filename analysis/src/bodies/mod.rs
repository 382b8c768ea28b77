//! From a loop of the IR to the body vectorizer's graph. It needs no affine bound or subscript, so it also takes loops
//! that are in no region.

mod borders;
mod control;
mod instructions;
mod selects;
mod short_circuits;

use std::collections::HashMap;

use llvm::{BlockId, Function, Host, NaturalLoopId, Opcode, ValueId};
use lory_scop::{IrValue, LoopId};
use lory_vectorizer::graph::{Graph, LoopInfo, NodeId, Site};
use lory_vectorizer::{Aliases, Analysis};

use crate::operations::{Operations, ir_value};
use crate::screen::has_hint;
use crate::{Reason, Rejection, rounding};

const MAX_INSTRUCTIONS: usize = 8000;
const MAX_BLOCKS: usize = 400;
/// The vector loop and those within it.
const MAX_DEPTH: usize = 3;
/// Inner loops over corners and components are unrolled, so that the arrays that they index become values.
const MAX_UNROLLED_TRIPS: u32 = 12;
const MAX_UNROLLED_INSTRUCTIONS: usize = 4000;

struct Converter<'a> {
    host: &'a Host,
    function: &'a Function,
    root: NaturalLoopId,
    graph: Graph,
    operations: Operations,
    loop_ids: HashMap<NaturalLoopId, LoopId>,
    /// The inner loops that are fully unrolled, and so get no `LoopId`, with their trip counts.
    unrolled: HashMap<NaturalLoopId, u32>,
    /// The `Op::Loop` of each inner loop that has been converted.
    loop_nodes: HashMap<NaturalLoopId, NodeId>,
    values: HashMap<ValueId, NodeId>,
    /// The `Op::Final` for each node and inner loop that the node is used after.
    finals: HashMap<(NodeId, NaturalLoopId), NodeId>,
    /// The lanes that reach a block. For an inner loop's header, those that enter the loop.
    masks: HashMap<BlockId, Option<NodeId>>,
    edges: HashMap<(BlockId, BlockId), Option<NodeId>>,
    /// The loop that is being converted, and the site of the next node.
    current: NaturalLoopId,
    site: Site,
}

/// The body of loop `root`, with the loops in it.
pub fn body_graph(
    host: &Host,
    function: &Function,
    root: NaturalLoopId,
) -> Result<Graph, Rejection> {
    let blocks = &function[root].blocks;
    let instructions = blocks
        .iter()
        .map(|&block| function[block].instructions.len());
    let sizes = [
        ("instructions", instructions.sum(), MAX_INSTRUCTIONS),
        ("blocks", blocks.len(), MAX_BLOCKS),
    ];
    if let Some((what, _, limit)) = sizes.into_iter().find(|(_, size, limit)| size > limit) {
        return Err(Reason::TooLarge { what, limit }.into());
    }
    blocks
        .iter()
        .try_for_each(|&block| instructions::screen(function, block))?;
    let loops: Vec<_> = blocks
        .iter()
        .filter_map(|&block| function.loop_headed_by(block))
        .collect();
    loops.iter().try_for_each(|&id| screen_loop(function, id))?;
    let (mut unrolled, mut room) = (HashMap::new(), MAX_UNROLLED_INSTRUCTIONS);
    for &id in loops[1..].iter().rev() {
        if let Some(trips) = unrolling(host, function, id, &unrolled) {
            let added = unrolled_size(function, id, &unrolled) * (trips as usize - 1);
            unrolled.extend((added <= room).then_some((id, trips)));
            room = room.saturating_sub(added);
        }
    }
    let loops: Vec<_> = loops
        .into_iter()
        .filter(|id| !unrolled.contains_key(id))
        .collect();
    let depth = |&id: &NaturalLoopId| {
        function
            .loops_around(function[id].header)
            .take_while(|&around| around != root)
            .count()
    };
    if loops.iter().any(|id| depth(id) >= MAX_DEPTH) {
        let (what, limit) = ("loops", MAX_DEPTH);
        return Err(Reason::TooLarge { what, limit }.into());
    }
    let loop_ids: HashMap<_, _> = loops.iter().copied().zip((0..).map(LoopId)).collect();
    let infos = loops.iter().map(|&id| LoopInfo {
        parent: function[id]
            .parent
            .and_then(|parent| loop_ids.get(&parent).copied()),
        max_trips: itertools::chain(
            host.max_trip_count(function, id),
            host.window_trip_count(function, id),
        )
        .min(),
    });
    let mut converter = Converter {
        host,
        function,
        root,
        graph: Graph::new(infos.collect()),
        operations: Operations::default(),
        loop_ids,
        unrolled,
        loop_nodes: HashMap::new(),
        values: HashMap::new(),
        finals: HashMap::new(),
        masks: HashMap::new(),
        edges: HashMap::new(),
        current: root,
        site: Site::default(),
    };
    converter.convert_loop(root, None)?;
    converter.collect_results();
    converter.graph.locals = locals(host, function, root);
    Ok(converter.graph)
}

/// The trip count of loop `id`, if it is short, only its latch exits, and all the loops in it are `unrolled`.
fn unrolling(
    host: &Host,
    function: &Function,
    id: NaturalLoopId,
    unrolled: &HashMap<NaturalLoopId, u32>,
) -> Option<u32> {
    let stays = |&block: &BlockId| {
        function[block]
            .successors
            .iter()
            .all(|&to| function.loop_contains(id, to))
    };
    let is_plain = function[id]
        .blocks
        .iter()
        .all(|block| stays(block) || *block == latch(function, id))
        && function[id]
            .children
            .iter()
            .all(|child| unrolled.contains_key(child));
    host.trip_count(function, id)
        .filter(|&trips| is_plain && trips <= MAX_UNROLLED_TRIPS)
}

/// The instructions of one iteration of loop `id`.
fn unrolled_size(
    function: &Function,
    id: NaturalLoopId,
    unrolled: &HashMap<NaturalLoopId, u32>,
) -> usize {
    let size = |&block: &BlockId| {
        let copies: u32 = function
            .loops_around(block)
            .filter_map(|around| unrolled.get(&around))
            .product();
        function[block].instructions.len() * copies as usize
    };
    function[id].blocks.iter().map(size).sum()
}

fn screen_loop(function: &Function, id: NaturalLoopId) -> Result<(), Rejection> {
    let is_plain = |block| {
        matches!(
            function[function.terminator(block)].opcode,
            Opcode::Branch | Opcode::Switch(_)
        )
    };
    if has_hint(function, id) {
        Err(Reason::LoopHint.into())
    } else if function.entries(id).count() != 1 || !function.entries(id).all(is_plain) {
        Err(Reason::SeveralEntries.into())
    } else if function.latches(id).count() != 1 {
        Err(Reason::IrreducibleControl.into())
    } else {
        Ok(())
    }
}

fn latch(function: &Function, id: NaturalLoopId) -> BlockId {
    function.latches(id).next().expect("a loop has a latch")
}

/// The stack slots whose lifetime starts, and then ends, in each iteration of `root`.
fn locals(host: &Host, function: &Function, root: NaturalLoopId) -> Vec<(IrValue, u32)> {
    let is_certain = |&&block: &&BlockId| function.dominates(block, latch(function, root));
    let certain = (function[root].blocks.iter().filter(is_certain))
        .flat_map(|&block| &function[block].instructions);
    let (mut started, mut locals) = (Vec::new(), Vec::new());
    for &marker in certain {
        let slot = function[marker].operands.last().copied();
        match (function[marker].callee(), slot) {
            ("llvm.lifetime.start", Some(slot)) if function[slot].opcode == Opcode::Alloca => {
                started.push(slot)
            }
            ("llvm.lifetime.end", Some(slot)) if started.contains(&slot) => {
                let bytes = host
                    .object_size(function, slot)
                    .and_then(|bytes| bytes.try_into().ok());
                locals.extend(bytes.map(|bytes| (ir_value(slot), bytes)));
            }
            _ => {}
        }
    }
    locals
}

/// LLVM's answers about the values of one function.
pub struct HostAliases<'a> {
    pub host: &'a Host,
    pub function: &'a Function,
}

impl Aliases for HostAliases<'_> {
    fn may_share_object(&self, a: IrValue, b: IrValue) -> bool {
        self.host
            .may_alias(self.function, ValueId(a.0), ValueId(b.0))
    }

    fn may_touch(&self, write: IrValue, access: IrValue) -> bool {
        let (write, access) = (ValueId(write.0), ValueId(access.0));
        match &self.function[write].opcode {
            Opcode::Call(call) if call.writes_errno => {
                self.host.may_write(self.function, write, access)
            }
            _ => self.host.types_may_alias(self.function, write, access),
        }
    }
}

/// Rejects a loop that would round differently once vectorized. These are the tests that detection and
/// [`crate::rehearse_rounding`] apply to a region.
pub fn check_body_rounding(
    host: &Host,
    function: &Function,
    root: NaturalLoopId,
    analysis: &Analysis,
) -> Result<(), Rejection> {
    let addresses = analysis
        .addresses()
        .map(|(access, address)| (ValueId(access.0), address.clone()));
    rounding::check_loop(host, function, &function[root].blocks, &addresses.collect())
}
