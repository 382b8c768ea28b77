// What the probes, the sampler and the table's reader agree on. build.rs hands these to the C code.

/// The sampler's one entry point. Its number changes with the layout of a site.
pub const ATTACH_FUNCTION: &str = "lory_sampler_attach_1";
/// The environment variable that names the table's file.
pub const TABLE_VARIABLE: &str = "LORY_SAMPLES";
/// The bit that is set in a site's slot once the site has been visited.
pub const KNOWN: u32 = 1 << 31;
/// How many loops of a site have their trip counts recorded.
pub const MAX_LOOPS: usize = 14;
const SLOTS: usize = 1 << 16;
/// For the descriptions of all sites. The file is sparse, so only what is used takes room.
const TEXT_BYTES: usize = 1 << 28;
