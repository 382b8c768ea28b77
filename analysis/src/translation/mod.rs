//! Translates a region's control flow and addresses into sets and relations, and gathers what that
//! assumes.

mod addresses;
mod affine;
mod aliasing;
mod arithmetic;
mod arrays;
pub(crate) mod assumptions;
mod byte_ranges;
mod choices;
mod conditions;
pub(crate) mod control;
mod delinearize;
mod earlier_loads;
mod invariants;
mod known;
mod load_guards;
pub(crate) mod params;
mod recurrences;
mod row_checks;
mod row_tables;
mod symbolic;

use std::collections::{BTreeMap, HashMap, HashSet};

use isl::{Ctx, Set};
use llvm::{BlockId, Function, Host, Opcode, ValueId};
use lory_scop::{Access, Array, Assumption, Cond, DomainLoop, Expr, LoopId, Param, Spaces};

use crate::cfg::RegionCfg;
use crate::names::identifier;
use crate::operations::Operations;
use crate::root_cause::{AffineScope, HoistObstacle, RootCause};
use crate::{Options, Reason, Rejection};
use assumptions::{Assumptions, Domain};
use control::Control;
use params::Params;
use symbolic::Symbols;

/// How often a translation starts over with a load that must stay, or an array that must stay flat.
const MAX_RETRIES: usize = 6;

/// One access of the source. It has several cases where its pointer depends on the iteration.
#[derive(Clone, Debug)]
pub struct MemoryAccess {
    pub cases: Vec<(Cond, Access)>,
    /// Where the subscripts depend on data, the pointer to compute.
    pub pointer: Option<ValueId>,
}

#[derive(Clone)]
pub struct Translation {
    pub spaces: Spaces,
    pub params: Vec<Param>,
    pub param_values: Vec<Option<ValueId>>,
    pub operations: Operations,
    pub context: Set,
    pub assumptions: Vec<Assumption>,
    pub loops: Vec<DomainLoop>,
    pub control: Control,
    pub arrays: Vec<Array>,
    /// The reads and then the writes of each instruction that touches memory.
    pub memory_accesses: BTreeMap<ValueId, Vec<MemoryAccess>>,
    /// The iterations of the loop that each `memset` or `memcpy` stands for.
    pub bulk_domains: HashMap<ValueId, Domain>,
    /// Values that need no cell, each for the users in one block, or for all users in its own loops.
    pub closed_forms: HashMap<(ValueId, Option<BlockId>), Expr>,
}

/// What an earlier attempt found out.
#[derive(Default)]
struct Restrictions {
    pinned_loads: HashSet<ValueId>,
    /// The same loads in the order in which they were found, each with its reason.
    unhoisted: Vec<(ValueId, HoistObstacle)>,
    /// Base pointers whose constant strides and offsets do not form rows or fields.
    flat_bases: HashSet<ValueId>,
}

enum Failure {
    Rejected(Rejection),
    PinLoad(ValueId, HoistObstacle),
    KeepFlat(ValueId),
}

impl<T: Into<Rejection>> From<T> for Failure {
    fn from(rejection: T) -> Failure {
        Failure::Rejected(rejection.into())
    }
}

pub fn translate(
    host: &Host,
    function: &Function,
    cfg: &RegionCfg,
    options: &Options,
) -> Result<Translation, Rejection> {
    let ctx = Ctx::new();
    ctx.set_budget(options.isl_budget);
    let mut restrictions = Restrictions::default();
    for _ in 0..=MAX_RETRIES {
        match attempt(host, function, cfg, options, &ctx, &restrictions) {
            Ok(translation) => return Ok(translation),
            Err(Failure::Rejected(rejection)) => {
                let scope = AffineScope {
                    function,
                    contains: &|block| cfg.contains(block),
                    is_in_sub_region: &|block| cfg.sub_region(block).is_some(),
                    unhoisted: options.hoist_loads.then_some(&restrictions.unhoisted),
                };
                let root = rejection.cause.and_then(|cause| scope.root_cause(cause));
                return Err(Rejection {
                    root: rejection.root.or(root),
                    ..rejection
                });
            }
            Err(Failure::PinLoad(load, obstacle)) => {
                for &other in &function[function[load].operands[0]].users {
                    if matches!(function[other].opcode, Opcode::Load { .. }) {
                        restrictions.pinned_loads.insert(other);
                        restrictions.unhoisted.push((other, obstacle));
                    }
                }
            }
            Err(Failure::KeepFlat(base)) => drop(restrictions.flat_bases.insert(base)),
        }
    }
    let too_many = Reason::TooLarge {
        what: "values that cannot be read before the nest, or arrays of irregular shape",
        limit: MAX_RETRIES,
    };
    let first = restrictions.unhoisted.first();
    Err(Rejection {
        root: first.map(|&(load, obstacle)| RootCause::Unhoisted(load, obstacle)),
        ..too_many.into()
    })
}

fn attempt(
    host: &Host,
    function: &Function,
    cfg: &RegionCfg,
    options: &Options,
    ctx: &Ctx,
    restrictions: &Restrictions,
) -> Result<Translation, Failure> {
    let params = Params::new(host, function, Spaces::new(ctx)?);
    let mut assumptions = Assumptions::new(&params)?;
    let mut symbols = Symbols::new(
        host,
        function,
        cfg,
        params,
        options.hoist_loads.then_some(&restrictions.pinned_loads),
    );
    let mut control = control::build(&mut symbols, &mut assumptions)?;
    let addresses = addresses::collect(&mut symbols, &mut assumptions, &mut control, options)?;
    let mut closed_forms = known::closed_forms(&mut symbols, &mut assumptions, &control)?;
    known::add_stated_facts(&mut symbols, &mut assumptions, &control, options)?;
    let hoisted = symbols.hoisted_loads();
    closed_forms.extend(hoisted.iter().map(|(&load, &id)| ((load, None), id.into())));
    let layout = arrays::build(
        &mut symbols,
        &mut assumptions,
        &addresses,
        &hoisted,
        &restrictions.flat_bases,
    )?;
    let hazards = aliasing::separate(&mut symbols, &mut assumptions, &control, &layout, options)?;
    assumptions.finish(&mut symbols.params, &control.ranges)?;
    load_guards::guard(&mut symbols, &mut assumptions, &control, &hazards)?;
    symbols.params.check_count()?;
    let loops = name_loops(&symbols, &control);
    let Symbols {
        params, operations, ..
    } = symbols;
    Ok(Translation {
        context: assumptions
            .context
            .align_params(params.spaces.param_space())?,
        spaces: params.spaces,
        params: params.list,
        param_values: params.values,
        operations,
        assumptions: assumptions.list,
        loops,
        control,
        arrays: layout.arrays,
        memory_accesses: layout.memory_accesses,
        bulk_domains: addresses.bulk_domains,
        closed_forms,
    })
}

fn name_loops(symbols: &Symbols, control: &Control) -> Vec<DomainLoop> {
    let mut loops: Vec<DomainLoop> = Vec::new();
    for id in (0..control.entries.len()).map(LoopId) {
        let outer = &control.entries[&id].loops;
        let implicit = id.0 >= symbols.cfg.loops.len();
        let counter = (!implicit)
            .then(|| symbols.primary_counter(id))
            .flatten()
            .filter(|&(_, step)| step > 0);
        let named = counter
            .and_then(|(phi, _)| symbols.host.source_name(symbols.function, phi))
            .filter(|name| !name.contains('.'));
        let is_taken = |name: &str| {
            outer.iter().any(|&other| loops[other].name == name)
                || symbols.params.list.iter().any(|param| param.name == name)
        };
        let name = identifier(&named.unwrap_or(format!("i{}", outer.len())), is_taken);
        let source = (!implicit).then(|| symbols.source_counter(id)).flatten();
        loops.push(DomainLoop {
            name,
            source,
            nest: outer.first().copied().unwrap_or(id),
            implicit,
        });
    }
    loops
}
