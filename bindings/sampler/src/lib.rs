//! The sampler that `lory profile` has a program load, and the table that it fills.
//!
//! `sampler.c` describes the method. `plugin/profiling` builds the probes that call it.

use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

include!("constants.rs");

/// The environment variable that names the file to which `LIBRARY` has been written.
pub const LIBRARY_VARIABLE: &str = "LORY_SAMPLER";
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/sampler.so"));

/// As `struct Slot` in `sampler.c`.
const SLOT_BYTES: usize = 8 * (4 + 2 * MAX_LOOPS);
/// As `struct Table`: two counters, and the slots.
const COUNTER_BYTES: usize = 16;
const TEXT_START: usize = COUNTER_BYTES + SLOTS * SLOT_BYTES;

pub struct Samples {
    /// The time of the sampled threads outside any site.
    pub outside: Duration,
    /// Those that ran.
    pub sites: Vec<Site>,
    /// Some sites found no room, and their time counts as outside.
    pub has_overflowed: bool,
}

pub struct Site {
    /// The two texts that the probe gave.
    pub subject: String,
    pub probe: String,
    pub time: Duration,
    /// For each of `MAX_LOOPS` loops, the fewest and the most iterations seen.
    pub trips: Vec<Option<RangeInclusive<u64>>>,
}

pub fn create_table(path: &Path) -> io::Result<()> {
    File::create(path)?.set_len((TEXT_START + TEXT_BYTES) as u64)
}

pub fn read_table(path: &Path) -> io::Result<Samples> {
    let (file, mut bytes) = (File::open(path)?, vec![0; TEXT_START]);
    file.read_exact_at(&mut bytes, 0)?;
    let words: Vec<u64> = (bytes.as_chunks().0.iter())
        .map(|&word| u64::from_ne_bytes(word))
        .collect();
    let (counters, slots) = words.split_at(COUNTER_BYTES / 8);
    let mut sites = Vec::new();
    for slot in slots.chunks(SLOT_BYTES / 8) {
        let [_key, nanoseconds, text_start, text_bytes, ref trips @ ..] = *slot else {
            unreachable!("a slot has these words");
        };
        // The slot is free, or its process was killed while it described the site.
        if text_bytes == 0 || text_start.saturating_add(text_bytes) > TEXT_BYTES as u64 {
            continue;
        }
        let mut text = vec![0; text_bytes as usize];
        file.read_exact_at(&mut text, TEXT_START as u64 + text_start)?;
        let text = String::from_utf8_lossy(&text);
        let (subject, probe) = text.split_once('\0').unwrap_or_default();
        let range = |&[least, most]: &[u64; 2]| (least != 0).then_some(!least..=most);
        sites.push(Site {
            subject: subject.into(),
            probe: probe.into(),
            time: Duration::from_nanos(nanoseconds),
            trips: trips.as_chunks().0.iter().map(range).collect(),
        });
    }
    Ok(Samples {
        outside: Duration::from_nanos(slots[1]),
        sites,
        has_overflowed: counters[1] != 0,
    })
}
