//! Translates a region's control flow and addresses into sets and relations, and gathers what that
//! assumes.
//!
//! [`attempt`] lists the steps. Each reads the finished results of earlier ones, and returns its own. Two
//! tables grow throughout, since together they are the run-time check: the parameters and the assumptions.

mod access_ranges;
mod addresses;
mod affine;
mod aliasing;
mod arithmetic;
mod arrays;
mod assumptions;
mod blocking;
mod branches;
mod byte_ranges;
mod call_effects;
mod choices;
mod chunks;
mod circular_shifts;
mod closed_forms;
mod conditions;
mod control;
mod delinearize;
mod domain;
mod earlier_loads;
mod entry_loads;
mod evaluator;
mod fixed_params;
mod hoisting;
mod layout;
mod likely_cases;
mod load_guards;
mod loop_names;
mod outer_tables;
mod params;
mod phis;
mod planes;
mod predication;
mod recurrences;
mod region_ir;
mod restrictions;
mod row_checks;
mod row_tables;
mod stated_facts;
mod symbolic;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use isl::{Ctx, Set};
use llvm::{Function, Host, ValueId};
use lory_scop::{Array, Assumption, DomainLoop, LoopId, Param, Spaces};

pub use blocking::{BlockLoop, RelaxedLoop, block_loops};
pub use closed_forms::{ClosedForms, Users};
pub use control::Control;
pub use domain::Domain;
pub use layout::{AccessCase, MemoryAccess};
pub use likely_cases::likely_cases;
pub use predication::Predication;

use crate::case::Case;
use crate::cfg::RegionCfg;
use crate::operations::Operations;
use crate::root_cause::{AffineScope, HoistObstacle, PinnedLoad, RootCause};
use crate::{Options, Reason, Rejection};
use assumptions::Assumptions;
use evaluator::Evaluator;
use params::Params;
use region_ir::RegionIr;
use restrictions::{Failure, Restrictions};

/// How often a translation starts over with a load that must stay, or an array that must stay flat.
const MAX_RETRIES: usize = 6;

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
    pub predication: Predication,
    pub arrays: Vec<Array>,
    /// The reads and then the writes of each instruction that touches memory.
    pub memory_accesses: BTreeMap<ValueId, Vec<MemoryAccess>>,
    /// The iterations of the loop that each `memset` or `memcpy` stands for.
    pub bulk_domains: HashMap<ValueId, Domain>,
    pub closed_forms: ClosedForms,
    /// For each load from before the region that starts a phi, the address that still holds its value.
    pub entry_loads: HashMap<ValueId, entry_loads::EntryLoad>,
    /// The loops along which the source moves by a run-time number of bytes that is assumed to be one element.
    pub byte_strided_loops: BTreeSet<LoopId>,
    /// The block loops, outermost first. Their domains have more iterations than the source.
    pub relaxed_loops: Vec<RelaxedLoop>,
    /// The domains from which the run-time check concludes that it may read memory. Empty unless there are block loops.
    pub vouching_domains: Vec<Domain>,
}

pub fn translate(
    host: &Host,
    function: &Function,
    cfg: &RegionCfg,
    case: &Case,
    block_loops: &[BlockLoop],
    options: &Options,
) -> Result<Translation, Rejection> {
    let ir = RegionIr {
        host,
        function,
        cfg,
    };
    let ctx = Ctx::new();
    ctx.set_budget(options.isl_budget);
    let mut restrictions = Restrictions::default();
    for _ in 0..=MAX_RETRIES {
        match attempt(ir, case, block_loops, options, &ctx, &restrictions) {
            Ok(translation) => return Ok(translation),
            Err(Failure::Rejected(rejection)) => {
                return Err(with_root_cause(
                    ir,
                    pinned_loads(options, &restrictions),
                    rejection,
                ));
            }
            Err(Failure::PinLoad(load, obstacle)) => restrictions.pin(function, load, obstacle),
            Err(Failure::KeepFlat(base)) => _ = restrictions.flat_bases.insert(base),
        }
    }
    let too_many = Reason::TooLarge {
        what: "values that cannot be read before the nest, or arrays of irregular shape",
        limit: MAX_RETRIES,
    };
    let first = restrictions.pinned_loads.first();
    Err(Rejection {
        root: first.map(|pinned| RootCause::Unhoisted(pinned.load, pinned.obstacle)),
        ..too_many.into()
    })
}

fn attempt(
    ir: RegionIr,
    case: &Case,
    block_loops: &[BlockLoop],
    options: &Options,
    ctx: &Ctx,
    restrictions: &Restrictions,
) -> Result<Translation, Failure> {
    let params = Params::new(ir.host, ir.function, Spaces::new(ctx)?);
    let mut assumptions = Assumptions::new(&params)?;

    // From values to polynomials: bounds, branches and addresses.
    let mut evaluator = Evaluator::new(ir, params, pinned_loads(options, restrictions));
    evaluator.block_loops = block_loops.to_vec();
    fixed_params::fix(&mut evaluator, case);
    let branches = branches::translate(&mut evaluator)?;
    let predication = predication::find(ir, &branches.on_data)?;
    let control = control::build(&mut evaluator, &mut assumptions, branches, &predication)?;
    let relaxed_loops = blocking::relaxed_loops(&mut evaluator, &control)?;
    let addresses = addresses::collect(
        &mut evaluator,
        &mut assumptions,
        &control,
        &predication,
        options,
    )?;
    let control = control.with_loops(&addresses.implicit_loops);
    let closed_forms = closed_forms::find(&mut evaluator, &mut assumptions, &control)?;
    let entry_loads = entry_loads::find(&mut evaluator);
    stated_facts::learn_assumes(&mut evaluator, &mut assumptions, &control)?;
    fixed_params::assume(&mut evaluator, &mut assumptions, case)?;
    let (mut params, evaluation) = evaluator.finish();
    if let Some(text) = &options.context {
        stated_facts::assume_context(&mut params, &mut assumptions, text)?;
    }

    // From addresses to arrays and subscripts.
    let hoisted = evaluation.loads.hoisted(&params);
    let layout = arrays::build(
        ir,
        &evaluation,
        &addresses,
        &hoisted,
        &restrictions.flat_bases,
        &mut params,
        &mut assumptions,
    )?;
    let layout = call_effects::add(ir.function, layout, &addresses.reading_calls);

    // The rest of the run-time check. The guards come last, since they need all other tests.
    let row_lengths = row_checks::assume_readable(
        ir,
        &evaluation,
        &control,
        &predication,
        &layout,
        &mut params,
        &mut assumptions,
    )?;
    let ranges = access_ranges::collect(ir, &params, &layout, &evaluation.loads);
    let hazards = aliasing::separate(
        ir,
        &layout,
        &ranges,
        row_lengths,
        options,
        &mut params,
        &mut assumptions,
    )?;
    assumptions.assume_no_wrap(&mut params, &control.ranges)?;
    load_guards::guard(
        ir,
        &evaluation.loads,
        &control,
        &predication,
        &hazards,
        &mut params,
        &mut assumptions,
    )?;
    if let Some(table) = evaluation.rows.table_among(&params.required) {
        return Err(Failure::PinLoad(table.load, HoistObstacle::RowTable));
    }
    params.check_count()?;
    let mut vouching_domains = Vec::new();
    if !relaxed_loops.is_empty() {
        blocking::check_tests(&relaxed_loops, &params, &evaluation, &assumptions)?;
        vouching_domains = blocking::vouching_domains(ir, &params, &evaluation, &control, &layout);
    }

    Ok(Translation {
        loops: loop_names::name_loops(ir, &params, &control),
        context: assumptions
            .context
            .align_params(params.spaces.param_space())?,
        spaces: params.spaces,
        params: params.list,
        param_values: params.values,
        operations: params.operations,
        assumptions: assumptions.list,
        control,
        predication,
        arrays: layout.arrays,
        byte_strided_loops: layout.byte_strided_loops,
        memory_accesses: layout.memory_accesses,
        bulk_domains: addresses.bulk_domains,
        entry_loads,
        closed_forms: closed_forms.with_loads(&hoisted),
        relaxed_loops,
        vouching_domains,
    })
}

/// The loads that must stay where they are. Nothing if all must.
fn pinned_loads<'a>(options: &Options, restrictions: &'a Restrictions) -> Option<&'a [PinnedLoad]> {
    options.hoist_loads.then_some(&restrictions.pinned_loads)
}

fn with_root_cause(
    ir: RegionIr,
    pinned_loads: Option<&[PinnedLoad]>,
    rejection: Rejection,
) -> Rejection {
    let scope = AffineScope {
        function: ir.function,
        contains: &|block| ir.cfg.contains(block),
        is_in_sub_region: &|block| ir.cfg.sub_region(block).is_some(),
        pinned_loads,
    };
    let root = rejection.cause.and_then(|cause| scope.root_cause(cause));
    Rejection {
        root: rejection.root.or(root),
        ..rejection
    }
}
