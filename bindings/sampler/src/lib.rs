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
const SLOT_WORDS: usize = 3 + 2 * MAX_LOOPS;
/// As `struct Table`: two counters, the keys, the slots and the text.
const COUNTERS: usize = 2;
const SLOTS_START: usize = 8 * (COUNTERS + SLOTS);
const TEXT_START: usize = SLOTS_START + 8 * SLOT_WORDS * SLOTS;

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
    let file = File::open(path)?;
    let read_words = |start: usize, count: usize| {
        let mut bytes = vec![0; 8 * count];
        file.read_exact_at(&mut bytes, start as u64)?;
        let words = bytes.as_chunks().0.iter();
        io::Result::Ok(Vec::from_iter(words.map(|&word| u64::from_ne_bytes(word))))
    };
    let read_slot = |index| read_words(SLOTS_START + 8 * SLOT_WORDS * index, SLOT_WORDS);
    let heading = read_words(0, COUNTERS + SLOTS)?;
    let (counters, keys) = heading.split_at(COUNTERS);
    let mut sites = Vec::new();
    for index in (0..SLOTS).filter(|&index| keys[index] != 0) {
        let slot = read_slot(index)?;
        let [nanoseconds, text_start, text_bytes, ref trips @ ..] = slot[..] else {
            unreachable!("a slot has these words");
        };
        // Its process was killed while it described the site.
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
        outside: Duration::from_nanos(read_slot(0)?[0]),
        sites,
        has_overflowed: counters[1] != 0,
    })
}
