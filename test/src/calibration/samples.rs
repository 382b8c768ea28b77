//! Times generated nests under several scripts, and asks the plugin what the cost model counts in each.
//!
//! A nest has a folder. Script `N` has `N.schedules` there, the program `N` and, once that has run, `N.speedup`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use itertools::Itertools;
use lory_report::counts::{Counted, Prediction};

use crate::nest::generate::sized_kernel;
use crate::nest::{ValidKernel, print};
use crate::toolchain::{Build, Optimizer, Product, TIME_LIMIT, TRACE_OPTION, Toolchain};
use crate::{diagnostics, process};

/// Options under which a nest gets exactly one plan, so that the time measured is that of the plan's script.
const ONE_PLAN: [&str; 4] = [
    "-lory-process-unprofitable",
    "-lory-versions=false",
    "-lory-vectorize-bodies=false",
    "-lory-pipelines=false",
];
/// The least turns and milliseconds of one timing.
const EFFORT: [&str; 2] = ["2", "25"];

/// Nests with this many bytes of data are left out: whether they hit in the last-level cache depends on other processes.
const IN_SHARED_CACHE: std::ops::Range<i64> = 6 << 20..40 << 20;

pub struct Sampler<'a> {
    pub toolchain: &'a Toolchain,
    pub cpu: &'a str,
    pub folder: &'a Path,
    pub scripts: u64,
}

pub struct Nest {
    folder: PathBuf,
    /// The numbers of its distinct scripts.
    scripts: Vec<u64>,
}

/// The source's loops first, and then each script.
pub type Observed = Vec<Observation>;

pub struct Observation {
    pub prediction: Prediction,
    /// That of the source is 1.
    pub time: f64,
}

impl Nest {
    fn file(&self, script: u64, extension: &str) -> PathBuf {
        self.folder
            .join(script.to_string())
            .with_extension(extension)
    }
}

fn with_path(option: &str, path: &Path) -> String {
    format!("{option}={}", path.display())
}

impl Sampler<'_> {
    fn compile(
        &self,
        folder: &Path,
        optimizer: Optimizer,
        copy: &str,
        product: Product,
    ) -> Result<PathBuf> {
        let build = Build {
            cpu: self.cpu.into(),
            product,
            ..Build::native(optimizer)
        };
        let object = folder.join(copy).with_extension("o");
        (self.toolchain).build(
            &folder.join("nest.c"),
            &build.with_flags(&[&format!("-DCOPY={copy}")]),
            &object,
        )?;
        Ok(object)
    }

    /// Nothing unless the nest is one region, and gets new loops.
    fn compile_counting(
        &self,
        folder: &Path,
        product: Product,
        options: &[String],
    ) -> Result<Option<Counted>> {
        let [counts, report] = ["counts", "report"].map(|name| folder.join(name));
        [&counts, &report]
            .into_iter()
            .try_for_each(|path| fs::write(path, ""))?;
        let files = [
            with_path("-lory-write-counts", &counts),
            with_path("-lory-report", &report),
        ];
        self.compile(
            folder,
            Optimizer::Lory([&ONE_PLAN.map(String::from), options, &files].concat()),
            "lory",
            product,
        )?;
        let nests = lory_report::from_lines(&fs::read_to_string(report)?)?;
        let is_whole = nests
            .iter()
            .all(|nest| nest.verdict == lory_report::Verdict::Optimized);
        let counts = fs::read_to_string(counts)?;
        Ok(counts
            .lines()
            .exactly_one()
            .ok()
            .filter(|_| is_whole)
            .map(serde_json::from_str)
            .transpose()?)
    }

    /// Nothing if the seed's kernel is of no use.
    pub fn build(&self, seed: u64) -> Result<Option<Nest>> {
        let mut nest = Nest {
            folder: self.folder.join(seed.to_string()),
            scripts: Vec::new(),
        };
        let Some(kernel) =
            sized_kernel(seed).filter(|kernel| !IN_SHARED_CACHE.contains(&kernel.bytes()))
        else {
            return Ok(None);
        };
        let (folder, done) = (nest.folder.clone(), nest.folder.join("built"));
        if !done.exists() {
            fs::create_dir_all(&folder)?;
            self.build_scripts(&kernel, &nest)?;
            fs::write(done, "")?;
        }
        let exists = |&script: &u64| {
            ["", "speedup"]
                .iter()
                .any(|kind| nest.file(script, kind).exists())
        };
        nest.scripts = (0..=self.scripts).filter(exists).collect();
        Ok((!nest.scripts.is_empty()).then_some(nest))
    }

    /// Script 0 is the search's own.
    fn build_scripts(&self, kernel: &ValidKernel, nest: &Nest) -> Result<()> {
        let folder = &nest.folder;
        fs::write(folder.join("nest.c"), print::timed_program(kernel))?;
        let (mut seen, mut others) = (Vec::new(), Vec::new());
        for script in 0..=self.scripts {
            let mut options = vec![with_path(
                "-lory-write-schedules",
                &nest.file(script, "schedules"),
            )];
            options.extend((script > 0).then(|| format!("-lory-variant={script}")));
            match self.compile_counting(folder, Product::Object, &options)? {
                None if script == 0 => return Ok(()),
                Some(counted) if !seen.contains(&counted.script) => seen.push(counted.script),
                _ => continue,
            }
            if script == 0 {
                others = self.other_objects(nest)?;
            }
            let mut link = Command::new(self.toolchain.llvm_bin.join("clang"));
            process::answer(
                link.args(&others)
                    .arg(folder.join("lory.o"))
                    .args(["-lm", "-o"])
                    .arg(nest.file(script, "")),
            )?;
        }
        Ok(())
    }

    /// The driver, the plain copy, and one that tells whether the run-time check passes.
    fn other_objects(&self, nest: &Nest) -> Result<Vec<PathBuf>> {
        let (folder, driver) = (&nest.folder, nest.folder.join("driver.o"));
        let build = Build {
            level: 1,
            product: Product::Object,
            ..Build::native(Optimizer::Plain)
        };
        self.toolchain
            .build(&folder.join("nest.c"), &build, &driver)?;
        let traced = ONE_PLAN
            .iter()
            .chain(&["-lory-reschedule=false", TRACE_OPTION]);
        Ok(vec![
            driver,
            self.compile(folder, Optimizer::Plain, "plain", Product::Object)?,
            self.compile(
                folder,
                Optimizer::Lory(traced.map(|&option| option.into()).collect()),
                "traced",
                Product::Object,
            )?,
        ])
    }

    /// Nothing if its new loops do not run, or it meets values whose price would hide that of the loops.
    pub fn time(&self, nest: Nest) -> Result<Option<Nest>> {
        for &script in nest
            .scripts
            .iter()
            .filter(|&&script| !nest.file(script, "speedup").exists())
        {
            let program = nest.file(script, "");
            let run = process::run(Command::new(&program).args(EFFORT), TIME_LIMIT)?;
            let speedup = match run.stdout.split_whitespace().collect_vec()[..] {
                _ if diagnostics::passed_checks(&run.stderr).next().is_none() => return Ok(None),
                ["values", ..] => return Ok(None),
                ["plain", plain, _, "lory", lory, .., "equal"] => {
                    plain.parse::<f64>()? / lory.parse::<f64>()?
                }
                _ => bail!("{} printed {}", program.display(), run.stdout),
            };
            fs::write(nest.file(script, "speedup"), speedup.to_string())?;
            fs::remove_file(program)?;
        }
        Ok(Some(nest))
    }

    /// With the weights of that file.
    pub fn count(&self, nest: &Nest, weights: &Path) -> Result<Observed> {
        let mut observed = Vec::new();
        for &script in &nest.scripts {
            let options = [
                with_path("-lory-weights", weights),
                with_path("-lory-schedules", &nest.file(script, "schedules")),
            ];
            let Some(Counted {
                source,
                plan,
                script: steps,
            }) = self.compile_counting(&nest.folder, Product::Ir, &options)?
            else {
                continue;
            };
            // After a change to the analysis the file may be stale, and LLVM may leave a nest nothing to do.
            let stored = fs::read_to_string(nest.file(script, "schedules"))?;
            if !steps.lines().all(|step| stored.contains(step))
                || source.cycles.min(plan.cycles) <= 0.0
            {
                continue;
            }
            let speedup: f64 = fs::read_to_string(nest.file(script, "speedup"))?.parse()?;
            observed.extend(observed.is_empty().then_some(Observation {
                prediction: source,
                time: 1.0,
            }));
            observed.push(Observation {
                prediction: plan,
                time: 1.0 / speedup,
            });
        }
        Ok(observed)
    }
}
