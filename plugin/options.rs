//! The `-lory-*` options, from `LORY_OPTIONS` and then from the command line, and each phase's share of them.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use llvm::Host;
use lory_codegen::Target;
use lory_optimizer::Weights;
pub use lory_options::declared;
use lory_options::{Backend, Scheduling, VARIABLE, Vectorizer, parse};
use lory_report::profile::Profile;
use once_cell::sync::OnceCell;
use regex_lite::Regex;

use crate::outcome::Model;

/// The isl operations for one phase of the largest region, and of any whose size is not known yet.
pub const MAX_BUDGET: u64 = 2_000_000;

pub struct Options {
    given: lory_options::Options,
    /// What the files hold that they name.
    weights: Option<Weights>,
    used_profile: Option<Arc<Profile>>,
}

impl Deref for Options {
    type Target = lory_options::Options;

    fn deref(&self) -> &Self::Target {
        &self.given
    }
}

static COMMAND_LINE: Mutex<Vec<OsString>> = Mutex::new(Vec::new());

/// One occurrence on the command line.
pub fn set(name: &str, value: &str) -> Result<(), String> {
    let argument = if value.is_empty() {
        format!("-{name}")
    } else {
        format!("-{name}={value}")
    };
    let argument = OsString::from(argument);
    parse(std::slice::from_ref(&argument))?;
    COMMAND_LINE
        .lock()
        .expect("nothing panics under this lock")
        .push(argument);
    Ok(())
}

/// Nothing, and an error for the compilation, if the variable or a file that it names is bad.
pub fn get(host: &Host) -> Option<&'static Options> {
    static PARSED: OnceCell<Result<Options, String>> = OnceCell::new();
    static REPORTED: AtomicBool = AtomicBool::new(false);
    let parsed = PARSED.get_or_init(|| {
        let given = COMMAND_LINE
            .lock()
            .expect("nothing panics under this lock")
            .clone();
        let parsed =
            lory_options::inherited().and_then(|inherited| parse(&[inherited, given].concat()));
        Options::with_files(parsed.map_err(|problem| format!("{VARIABLE}: {problem}"))?)
    });
    if let Err(problem) = parsed
        && !REPORTED.swap(true, Ordering::Relaxed)
    {
        host.error(&format!("lory: {problem}"));
    }
    parsed.as_ref().ok()
}

fn load_weights(path: &Path) -> Result<Weights, String> {
    const MAX_BYTES: u64 = 1 << 16;
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    let weights = match read {
        Err(error) => Err(error.to_string()),
        Ok(count) if count as u64 > MAX_BYTES => Err(format!(
            "the file is larger than the limit of {MAX_BYTES} bytes"
        )),
        Ok(_) => Weights::parse(&encoding_rs::UTF_8.decode(&bytes).0),
    };
    weights.map_err(|cause| format!("{}: {cause}", path.display()))
}

impl Options {
    fn with_files(given: lory_options::Options) -> Result<Options, String> {
        let load_profile = |path| {
            Profile::load(path)
                .map(Arc::new)
                .map_err(|error| format!("{error:#}"))
        };
        Ok(Options {
            weights: given.weights.as_deref().map(load_weights).transpose()?,
            used_profile: given.use_profile.as_deref().map(load_profile).transpose()?,
            given,
        })
    }

    pub fn given_weights(&self) -> Option<Weights> {
        self.weights
    }

    pub fn used_profile(&self) -> Option<&Profile> {
        self.used_profile.as_deref()
    }

    /// The same, with the search's own scripts and without any file to write.
    pub fn for_trials(&self) -> Options {
        Options {
            given: lory_options::Options {
                schedules: None,
                write_schedules: None,
                write_counts: None,
                variant: None,
                ..self.given.clone()
            },
            weights: self.weights,
            used_profile: self.used_profile.clone(),
        }
    }

    /// Whether an option asks for a region's model or its new loops, however little those gain.
    pub fn wants_every_model(&self) -> bool {
        let prints =
            self.print_detect || self.print_scops || self.print_deps || self.dot || self.dot_only;
        self.is_forced()
            || self.import
            || self.export
            || self.expand
            || self.eliminate_dead
            || self.parallel_force
            || prints
    }

    pub fn is_forced(&self) -> bool {
        self.process_unprofitable || self.stress
    }

    fn max_added_bytes(&self) -> u64 {
        u64::from(self.max_memory) << 20
    }

    /// The option that keeps Lory away from `function`, as a remark words it.
    pub fn exclusion(&self, function: &str) -> Option<&'static str> {
        let is_among =
            |patterns: &[Regex]| patterns.iter().any(|pattern| pattern.is_match(function));
        if is_among(&self.ignored_functions) {
            Some("-lory-ignore-func, which matches its name")
        } else if !self.only_functions.is_empty() && !is_among(&self.only_functions) {
            Some("-lory-only-func, which does not match its name")
        } else {
            None
        }
    }

    pub fn analysis(&self) -> lory_analysis::Options {
        lory_analysis::Options {
            process_unprofitable: self.is_forced(),
            isl_budget: self
                .analysis_budget
                .or(self.isl_budget)
                .unwrap_or(MAX_BUDGET),
            hoist_loads: self.hoist_loads,
            allow_non_affine: self.allow_non_affine,
            // A JSCoP file describes the one model of a region.
            versions: self.versions && !self.import && !self.export,
            pipelines: self.pipelines && !self.import && !self.export && !self.expand,
            run_time_alias_checks: self.alias_checks,
            read_only_scalars: self.read_only_scalars,
            context: self.context.clone(),
        }
    }

    fn optimizer(&self, target: Target) -> lory_optimizer::Options {
        // More than any band has dimensions.
        const FILLED_SIZES: usize = 16;
        let filling = self
            .default_tile_size
            .into_iter()
            .cycle()
            .take(FILLED_SIZES);
        lory_optimizer::Options {
            process_unprofitable: self.process_unprofitable,
            stress: self.stress,
            doubt_seed: None,
            is_hot: false,
            reschedule: self.reschedule,
            tiling: self.tiling,
            tile_sizes: self.tile_sizes.iter().copied().chain(filling).collect(),
            // A register tile dissolves the statements that it runs.
            register_tiling: self.register_tiling && !self.trace_statements,
            register_tile_sizes: self.register_tile_sizes.clone(),
            vectorize: self.vectorizer != Vectorizer::None,
            fusion: self.greedy_fusion.unwrap_or(self.fusion),
            parallel: self.parallel && target.has_threads,
            parallel_force: self.parallel_force && target.has_threads,
            alternatives: 0,
            max_added_bytes: self.max_added_bytes(),
        }
    }

    /// `alternatives` counts the regions that run only when this one does not.
    pub fn search(
        &self,
        model: &Model,
        alternatives: usize,
        target: Target,
    ) -> lory_optimizer::Options {
        let mut search = self.optimizer(target);
        // The cost model cannot price a change that was made before it saw the region.
        search.process_unprofitable |= !model.changes.is_empty();
        search.is_hot = model.is_hot;
        if !search.process_unprofitable
            && !search.stress
            && !model.is_hot
            && self.only_functions.is_empty()
        {
            search.alternatives = alternatives;
        }
        search
    }

    /// What may be added to an imported schedule.
    pub fn refinement(&self, target: Target) -> lory_optimizer::Options {
        let all = self.optimizer(target);
        let (tiling, vectorize) = (
            all.tiling && self.optimize_imported,
            all.vectorize && self.optimize_imported,
        );
        lory_optimizer::Options {
            tiling,
            vectorize,
            ..all
        }
    }

    /// A JSCoP file has the last word on its region.
    pub fn vectorizes_bodies(&self) -> bool {
        self.vectorize_bodies
            && self.vectorizer != Vectorizer::None
            && !self.import
            && self.alias_checks
    }

    pub fn vectorizer(&self, seed: usize) -> lory_vectorizer::Options {
        lory_vectorizer::Options {
            max_added_bytes: self.max_added_bytes(),
            is_forced: self.is_forced(),
            width_seed: self.stress.then_some(seed),
        }
    }

    pub fn codegen(&self) -> lory_codegen::Options {
        let threads = lory_codegen::Threads {
            backend: match self.backend {
                Backend::Gnu => lory_codegen::Backend::Gnu,
                Backend::Llvm => lory_codegen::Backend::Llvm,
            },
            count: self.num_threads,
            scheduling: self.scheduling.map(|scheduling| match scheduling {
                Scheduling::Static => lory_codegen::Scheduling::Static,
                Scheduling::Dynamic => lory_codegen::Scheduling::Dynamic,
                Scheduling::Guided => lory_codegen::Scheduling::Guided,
                Scheduling::Runtime => lory_codegen::Scheduling::Runtime,
            }),
            chunk_size: self.chunk_size,
        };
        lory_codegen::Options {
            max_added_bytes: self.max_added_bytes(),
            use_context: self.use_context,
            print_checks: self.print_checks,
            monitor: self.monitor,
            trace_statements: self.trace_statements,
            tells_failures_apart: self.profile,
            threads,
        }
    }
}
