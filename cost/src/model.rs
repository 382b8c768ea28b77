//! What is worked out once for a region, whatever schedule is priced.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use lory_scop::dependences::Dependences;
use lory_scop::{ArrayId, LoopId, Scop, StmtId};

use crate::dims::Dims;
use crate::graph::Graph;
use crate::level::{Level, LevelKey, Position};
use crate::machine::Machine;
use crate::profile::{self, Profile};
use crate::setting::Setting;

/// The guessed length of each loop that is taken to be short.
pub type ShortLoops = BTreeMap<LoopId, u64>;

/// A region, and where it is to run.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub scop: &'a Scop,
    pub dependences: &'a Dependences,
    pub machine: &'a Machine,
    pub short: &'a ShortLoops,
    pub may_vectorize: bool,
}

/// A scalar or scratch array with a cell for each iteration of some loops.
pub struct Temporary {
    pub array: ArrayId,
    pub users: Vec<StmtId>,
    /// The number of those loops.
    pub private_depth: usize,
}

pub struct CostModel<'a> {
    pub scop: &'a Scop,
    pub machine: &'a Machine,
    pub profiles: Vec<Profile>,
    pub temporaries: Vec<Temporary>,
    /// What the region touches of its arrays.
    pub total_bytes: f64,
    pub(crate) may_vectorize: bool,
    pub(crate) levels: RefCell<HashMap<LevelKey, Rc<Level<'a>>>>,
}

impl<'a> CostModel<'a> {
    /// The model of a region, and the position outside all loops.
    pub fn new(problem: Problem<'a>) -> isl::Result<(Self, Position<'a>)> {
        let Problem {
            scop,
            dependences,
            machine,
            may_vectorize,
            short,
        } = problem;
        let profiles = profile::profiles(scop, machine, short)?;
        let temporary = |id| Temporary {
            array: id,
            users: scop.users(id),
            private_depth: scop.private_counters(id).len(),
        };
        let temporaries = scop
            .array_ids()
            .filter(|&id| scop.arrays[id].is_temporary())
            .map(temporary)
            .collect();
        let statements = || scop.statement_ids().zip(&profiles);
        let extents = statements()
            .map(|(id, profile)| {
                (
                    id,
                    profile
                        .domain
                        .extents
                        .iter()
                        .map(|&extent| extent as u64)
                        .collect(),
                )
            })
            .collect();
        let key = LevelKey {
            free: statements()
                .map(|(id, profile)| (id, Dims::outermost(profile.depth())))
                .collect(),
            at_distance_zero: BTreeSet::new(),
        };

        let mut model = CostModel {
            scop,
            machine,
            may_vectorize,
            profiles,
            temporaries,
            total_bytes: 0.0,
            levels: RefCell::default(),
        };
        let mut setting = Setting {
            extents,
            ..Setting::default()
        };
        model.total_bytes = model.footprint(&setting).bytes;
        // What fits in a cache is taken to be there already.
        setting.uncharged = machine
            .cache_levels()
            .iter()
            .filter(|cache| model.total_bytes > cache.usable_bytes)
            .count();
        setting.outgrows_level2 = setting.uncharged > 1;
        let graph = Graph::new(scop, dependences)?;
        let level = model.level(key, || graph);
        Ok((
            model,
            Position {
                level,
                setting,
                outer: Vec::new(),
                innermost: None,
                passes: 1.0,
            },
        ))
    }
}
