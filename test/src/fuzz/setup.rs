//! The random flags, options, target and threads that a program is built and run with.

use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::process;
use crate::toolchain::{
    Build, LorySettings, Optimizer, Pressure, TIME_LIMIT, TRACE_OPTION, Toolchain,
};

/// Each with its chance.
const SWITCHES: [(f64, &str); 13] = [
    (0.04, "-lory-tiling=false"),
    (0.06, "-lory-register-tiling=false"),
    (0.06, "-lory-vectorizer=none"),
    (0.06, "-lory-fusion=false"),
    (0.02, "-lory-reschedule=false"),
    (0.05, "-lory-enable-mse"),
    (0.06, "-lory-run-dce"),
    (0.03, "-lory-invariant-load-hoisting=false"),
    (0.02, "-lory-allow-nonaffine=false"),
    (0.02, "-lory-use-runtime-alias-checks=false"),
    (0.06, "-lory-ast-use-context=false"),
    // With caches this small, the cost model tiles at the sizes that the programs have.
    (0.25, "-lory-target-1st-cache-level-size=4096"),
    (0.25, "-lory-target-2nd-cache-level-size=16384"),
];

const FLAGS: [(f64, &str); 5] = [
    (0.15, "-g"),
    (0.3, "-fno-math-errno"),
    (0.15, "-fno-strict-aliasing"),
    (0.08, "-fwrapv"),
    (0.15, "-fno-unroll-loops"),
];

const AARCH64_CPU: &str = "armv8-a";
const AARCH64_FLAGS: [&str; 3] = ["--target=aarch64-linux-gnu", "-static", "-fuse-ld=lld"];
const AARCH64_EMULATOR: &str = "qemu-aarch64";

const CHECKS: [&str; 3] = [
    "-fno-caret-diagnostics",
    "-fno-crash-diagnostics",
    "-fverify-intermediate-code",
];

/// What this machine can run. A seed draws the same target on every machine, and `native` replaces one that cannot run.
pub struct Abilities {
    avx2: bool,
    x86_32: bool,
    openmp: bool,
    emulated_aarch64: bool,
}

impl Abilities {
    pub fn probe(toolchain: &Toolchain) -> anyhow::Result<Self> {
        let scratch = tempfile::tempdir()?;
        let (source, executable) = (scratch.path().join("probe.c"), scratch.path().join("probe"));
        std::fs::write(
            &source,
            "#include <errno.h>\nint main(void) { return !__builtin_cpu_supports(FEATURE); }",
        )?;
        let runs = |flags: &[&str]| {
            toolchain
                .build(
                    &source,
                    &Build::native(Optimizer::Plain).with_flags(flags),
                    &executable,
                )
                .is_ok()
                && process::run(&Command::new(&executable), TIME_LIMIT).is_ok()
        };
        let emulates_aarch64 = || -> anyhow::Result<_> {
            std::fs::write(
                &source,
                "#include <fenv.h>\nint main(void) { return fetestexcept(FE_INVALID); }",
            )?;
            let build = Build {
                cpu: AARCH64_CPU.into(),
                ..Build::native(Optimizer::Plain)
            };
            toolchain.build(&source, &build.with_flags(&AARCH64_FLAGS), &executable)?;
            Ok(process::run(
                Command::new(AARCH64_EMULATOR).arg(&executable),
                TIME_LIMIT,
            )?)
        };
        Ok(Self {
            avx2: runs(&["-DFEATURE=\"avx2\""]),
            x86_32: runs(&["-DFEATURE=\"sse2\"", "-m32"]),
            openmp: runs(&["-DFEATURE=\"sse2\"", "-fopenmp"]),
            emulated_aarch64: emulates_aarch64().is_ok(),
        })
    }

    /// The values of `-march` whose programs run here.
    pub fn cpus(&self) -> Vec<&'static str> {
        let others = [
            self.avx2.then_some("x86-64-v3"),
            cfg!(target_arch = "x86_64").then_some("x86-64"),
        ];
        ["native"]
            .into_iter()
            .chain(others.into_iter().flatten())
            .collect()
    }
}

pub struct Setup {
    pub build: Build,
    pub lory: LorySettings,
    /// Names the target in the statistics.
    pub target: &'static str,
    emulator: Option<&'static str>,
}

impl Setup {
    pub fn random(rng: &mut ChaCha8Rng, given: &LorySettings, machine: &Abilities) -> Self {
        let is_x86 = cfg!(target_arch = "x86_64");
        let targets: [(u32, bool, &str, &str, &[&str]); 6] = [
            (8, true, "native", "native", &[]),
            (
                2,
                is_x86,
                "native, 256 bits",
                "native",
                &["-mprefer-vector-width=256"],
            ),
            (4, machine.avx2, "x86-64-v3", "x86-64-v3", &[]),
            (3, is_x86, "x86-64", "x86-64", &[]),
            (1, machine.avx2, "x86-64-v2", "x86-64-v2", &[]),
            // The run-time library there cannot convert between floats and 128-bit integers.
            (
                2,
                machine.x86_32,
                "32-bit x86",
                "native",
                &[
                    "-m32",
                    "-mfpmath=sse",
                    "-mllvm",
                    "-expand-fp-convert-bits=64",
                ],
            ),
        ];
        let drawn = *targets
            .choose_weighted(rng, |target| target.0)
            .expect("the weights are positive");
        let (_, _, target, cpu, target_flags) = if drawn.1 { drawn } else { targets[0] };

        let drawn = if rng.random_bool(0.2) {
            pick(rng, &[2, 2, 3, 5, 8])
        } else {
            1
        };
        let threads = if given.threads > 1 {
            given.threads
        } else {
            drawn
        };
        // The 32-bit OpenMP runtime is seldom installed.
        let lory = LorySettings {
            threads: if target_flags.contains(&"-m32") {
                1
            } else {
                threads
            },
            ..given.clone()
        };
        let pressure = pick(
            rng,
            &[
                Pressure::Default,
                Pressure::Forced,
                Pressure::Forced,
                Pressure::Stressed,
                Pressure::Stressed,
            ],
        );
        let options = [
            random_options(rng),
            lory.test_options(pressure),
            vec![TRACE_OPTION.into()],
        ]
        .concat();

        let build = Build {
            level: rng.random_range(2..=3),
            cpu: cpu.into(),
            ..Build::native(Optimizer::Lory(options.into_iter().unique().collect()))
        };
        let build = build
            .with_flags(&CHECKS)
            .with_flags(target_flags)
            .with_flags(&some_of(rng, &FLAGS));
        Self {
            build,
            lory,
            target,
            emulator: None,
        }
    }

    /// The body vectorizer has no threads and no 32-bit targets. AArch64 takes the place of those.
    pub fn for_bodies(rng: &mut ChaCha8Rng, given: &LorySettings, machine: &Abilities) -> Self {
        let mut setup = Self {
            lory: given.clone(),
            ..Self::random(rng, given, machine)
        };
        let flags = some_of(rng, &FLAGS);
        let wants_aarch64 = rng.random_bool(0.1);
        if wants_aarch64 || setup.build.flags.iter().any(|flag| flag == "-m32") {
            let build = Build::native(Optimizer::Plain)
                .with_flags(&CHECKS)
                .with_flags(&flags);
            (setup.target, setup.build) = if machine.emulated_aarch64 {
                setup.emulator = Some(AARCH64_EMULATOR);
                (
                    "AArch64",
                    Build {
                        cpu: AARCH64_CPU.into(),
                        ..build.with_flags(&AARCH64_FLAGS)
                    },
                )
            } else {
                ("native", build)
            };
        }
        let forced: &[&str] = &["-lory-bodies-first", "-lory-process-unprofitable"];
        let stressed: &[&str] = &["-lory-bodies-first", "-lory-stress"];
        let pressure = pick(rng, &[&[], forced, forced, stressed, stressed]);
        let own = pressure
            .iter()
            .chain(&["-lory-codegen-verify", TRACE_OPTION])
            .map(|&option| option.to_owned());
        let options = given.test_options(Pressure::Default).into_iter().chain(own);
        setup.build.optimizer = Optimizer::Lory(options.unique().collect());
        setup
    }

    /// Most programs get no option but the pressure, and many keep their calls or have OpenMP.
    pub fn for_pipelines(rng: &mut ChaCha8Rng, given: &LorySettings, machine: &Abilities) -> Self {
        // Only the targets of the bodies include AArch64.
        let mut setup = if given.threads == 1 && rng.random_bool(0.25) {
            Self::for_bodies(rng, given, machine)
        } else {
            Self::random(rng, given, machine)
        };
        if rng.random_bool(0.75) {
            let pressures = [Pressure::Default, Pressure::Forced, Pressure::Stressed];
            let options = setup.lory.test_options(pick(rng, &pressures)).into_iter();
            let own = ["-lory-codegen-verify", TRACE_OPTION].map(String::from);
            setup.build.optimizer = Optimizer::Lory(options.chain(own).unique().collect());
        }
        // Only a threshold below LLVM's bonus for the last call keeps a static function.
        let keep_calls: [&[&str]; 3] = [
            &[],
            &["-mllvm", "-inline-threshold=0"],
            &["-mllvm", "-inline-threshold=-100000"],
        ];
        setup.build = setup.build.with_flags(pick(rng, &keep_calls));
        let is_32_bit = setup.build.flags.iter().any(|flag| flag == "-m32");
        let (wants_openmp, threads) = (rng.random_bool(0.6), rng.random_range(1..=3));
        if wants_openmp && machine.openmp && !is_32_bit && setup.emulator.is_none() {
            setup.build = setup.build.with_flags(&["-fopenmp"]);
            if given.threads == 1 {
                setup.lory.threads = threads;
            }
        }
        setup
    }

    pub fn run_command(&self, executable: &Path) -> Command {
        let Some(emulator) = self.emulator else {
            return self.lory.test_run_command(executable);
        };
        let mut command = self.lory.test_run_command(Path::new(emulator));
        command.arg(executable);
        command
    }
}

pub fn pick<T: Copy>(rng: &mut ChaCha8Rng, choices: &[T]) -> T {
    *choices.choose(rng).expect("there is a choice")
}

fn some_of(rng: &mut ChaCha8Rng, choices: &[(f64, &'static str)]) -> Vec<&'static str> {
    choices
        .iter()
        .filter(|(chance, _)| rng.random_bool(*chance))
        .map(|(_, choice)| *choice)
        .collect()
}

fn random_options(rng: &mut ChaCha8Rng) -> Vec<String> {
    let mut numbers = |count, range: RangeInclusive<u32>| {
        (0..count)
            .map(|_| rng.random_range(range.clone()))
            .join(",")
    };
    let mut valued = vec![
        (0.25, format!("-lory-tile-sizes={}", numbers(3, 1..=33))),
        (
            0.1,
            format!("-lory-default-tile-size={}", numbers(1, 1..=20)),
        ),
        (
            0.15,
            format!(
                "-lory-register-tile-sizes={},{}",
                numbers(1, 1..=7),
                numbers(1, 1..=3)
            ),
        ),
        (
            0.3,
            format!("-lory-scheduling-chunksize={}", numbers(1, 1..=5)),
        ),
        // These stop a phase halfway, and make regions split.
        (0.04, format!("-lory-isl-budget={}000", numbers(1, 1..=30))),
        (
            0.04,
            format!("-lory-dependences-computeout={}00", numbers(1, 5..=100)),
        ),
    ];
    valued.push((
        0.5,
        format!(
            "-lory-scheduling={}",
            pick(rng, &["static", "dynamic", "guided", "runtime"])
        ),
    ));
    let mut options = some_of(rng, &SWITCHES)
        .into_iter()
        .map(String::from)
        .collect_vec();
    options.extend(
        valued
            .into_iter()
            .filter(|(chance, _)| rng.random_bool(*chance))
            .map(|(_, option)| option),
    );
    options
}
