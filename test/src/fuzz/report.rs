//! Turns a failing trial into a small C file and the commands that show the failure.

use std::path::Path;
use std::slice;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::shrink::shrink;
use super::trial::{Fault, Trial};
use crate::nest::ValidKernel;

pub fn failure(trial: &Trial, mut fault: Fault, folder: &Path, shrink_time: Duration) -> Result<()> {
    let (seed, kind) = (trial.seed, fault.kind);
    let whole = folder.join(format!("{seed}.c"));
    trial.save(&trial.kernels, &whole, &format!("{kind:?}: {}", fault.details))?;
    println!("FAIL  seed {seed}: {kind:?} in {}; shrinking it", whole.display());

    let mut fails_alike = |kernel: &ValidKernel| -> Result<bool> {
        let found = trial.run(slice::from_ref(kernel))?.err().filter(|found| found.kind == kind);
        Ok(found.map(|found| fault = found).is_some())
    };
    let mut culprit = None;
    for kernel in &trial.kernels {
        if fails_alike(kernel)? {
            culprit = Some(shrink(kernel.clone(), Instant::now() + shrink_time, &mut fails_alike)?);
            break;
        }
    }
    let (kernels, path, culprit) = match &culprit {
        Some(kernel) => {
            let path = folder.join(format!("{seed}-{}.c", kernel.name()));
            (slice::from_ref(kernel), path, format!("{} ({})", kernel.name(), kernel.family()))
        }
        None => (&trial.kernels[..], whole, "no one kernel alone".to_owned()),
    };
    let note = format!("seed {seed}: {kind:?} in {culprit}: {}", fault.details);
    let commands = trial.save(kernels, &path, &note)?;
    println!("FAIL  {note}\n{commands}\n");
    Ok(())
}
