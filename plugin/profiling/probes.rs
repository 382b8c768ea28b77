//! The IR of a probe. bindings/sampler/sampler.c describes the method, and has these structures.
//!
//! ```c
//! outer = marker.slot;
//! if (unlikely((site.slot & marker.gate) == 0)) { site.trips = ...; visit(&site); }
//! marker.slot = site.slot;
//! /* the nest */
//! marker.slot = outer;
//! ```

use llvm::{Binding, Block, Convention, Editor, Helper, IntPredicate, Op, TripCounts, Value};
use lory_sampler::{ATTACH_FUNCTION, KNOWN, LIBRARY_VARIABLE};

/// The offsets of fields in `struct Marker` and `struct Site`. Each starts with its `slot`.
const GATE_OFFSET: i64 = 4;
const TRIPS_OFFSET: i64 = 24;
const UNKNOWN_TRIPS: i64 = -1;
/// On Linux.
const RTLD_NOW: i64 = 2;

/// The address of a `struct Site`.
#[derive(Clone, Copy)]
pub struct Site<'ir>(Value<'ir>);

/// The marker's slot before a site was entered.
#[derive(Clone, Copy)]
pub struct Outer<'ir>(Value<'ir>);

pub struct Probes<'a, 'ir> {
    ir: &'a Editor<'ir>,
    visit: Helper<'ir>,
    enter: Helper<'ir>,
    leave: Helper<'ir>,
}

impl<'a, 'ir> Probes<'a, 'ir> {
    /// Gives the module its helpers, unless it has them.
    pub fn new(ir: &'a Editor<'ir>) -> Self {
        let (pointer, word) = (ir.pointer_type(), ir.int_type(32));
        let callback = sampler_callback(ir);
        let convention = Convention::PreserveMost;
        let visit = ir.helper("lory.profile.visit", convention, &[pointer], None, |site| {
            let (sampler, marker) = (ir.load_volatile(pointer, callback), marker(ir));
            let is_alone = ir.is_null(sampler);
            // Without a sampler, a site and a thread each come here once.
            ir.seldom(is_alone, || {
                let known = ir.int(word, KNOWN.into());
                ir.store_volatile(known, site[0]);
                ir.store_volatile(known, field(ir, marker, GATE_OFFSET));
            });
            ir.seldom(ir.not(is_alone), || {
                ir.call_indirectly(sampler, &[site[0], marker])
            });
            None
        });
        let convention = Convention::C;
        let enter = ir.helper(
            "lory.profile.enter",
            convention,
            &[pointer],
            Some(word),
            |site| {
                let visit = || _ = ir.call_helper(visit, site[0]);
                Some(enter(ir, Site(site[0]), visit).0.0)
            },
        );
        let leave = ir.helper("lory.profile.leave", convention, &[word], None, |outer| {
            ir.store_volatile(outer[0], marker(ir));
            None
        });
        Probes {
            ir,
            visit,
            enter,
            leave,
        }
    }

    /// `subject` and `probe` are the texts that describe it.
    pub fn site(&self, subject: Value<'ir>, probe: &str, loops: usize) -> Site<'ir> {
        let ir = self.ir;
        let [slot, count] = [0, loops as i64].map(|value| ir.int(ir.int_type(32), value));
        let trips = vec![ir.int(ir.int_type(64), UNKNOWN_TRIPS); 2 * loops];
        let fields = [vec![slot, count, subject, ir.text(probe)], trips].concat();
        Site(ir.global_structure("lory.profile.site", &fields))
    }

    /// Also returns the rare block, which is for `record_trips` and then `visit` to fill.
    pub fn enter(&self, site: Site<'ir>) -> (Outer<'ir>, Block<'ir>) {
        enter(self.ir, site, || {})
    }

    pub fn visit(&self, site: Site<'ir>) {
        self.ir.call_helper(self.visit, site.0);
    }

    pub fn leave(&self, outer: Outer<'ir>) {
        self.ir.store_volatile(outer.0, marker(self.ir));
    }

    /// For code that is yet to be outlined: this adds no block, and names no thread's variable.
    pub fn enter_by_call(&self, site: Site<'ir>) -> Outer<'ir> {
        Outer((self.ir.call_helper(self.enter, site.0)).expect("it has a result"))
    }

    pub fn leave_by_call(&self, outer: Outer<'ir>) {
        self.ir.call_helper(self.leave, outer.0);
    }

    /// For the site's loop number `index`.
    pub fn record_trips(&self, site: Site<'ir>, index: usize, trips: TripCounts<'ir>) {
        let ir = self.ir;
        let ends = if trips.are_exact {
            [trips.first, trips.last]
        } else {
            let is_growing = ir.compare(IntPredicate::ULT, trips.first, trips.last);
            let most = ir.select(is_growing, trips.last, trips.first);
            [ir.int_type(64).const_zero(), most]
        };
        for (end, value) in ends.into_iter().enumerate() {
            let offset = TRIPS_OFFSET + 8 * (2 * index + end) as i64;
            ir.store_volatile(value, field(ir, site.0, offset));
        }
    }
}

fn enter<'ir>(ir: &Editor<'ir>, site: Site<'ir>, visit: impl FnOnce()) -> (Outer<'ir>, Block<'ir>) {
    let (word, marker) = (ir.int_type(32), marker(ir));
    let outer = ir.load_volatile(word, marker);
    let gate = ir.load_volatile(word, field(ir, marker, GATE_OFFSET));
    let both = ir.binary(Op::And, ir.load_volatile(word, site.0), gate);
    let rare = ir.seldom(ir.compare(IntPredicate::EQ, both, word.const_zero()), visit);
    ir.store_volatile(ir.load_volatile(word, site.0), marker);
    (Outer(outer), rare)
}

fn marker<'ir>(ir: &Editor<'ir>) -> Value<'ir> {
    ir.shared_thread_local("lory.profile.marker.1", ir.int_type(64))
}

fn field<'ir>(ir: &Editor<'ir>, structure: Value<'ir>, offset: i64) -> Value<'ir> {
    ir.offset(structure, ir.int(ir.int_type(64), offset))
}

/// The module's pointer to the sampler's `visit`. It stays null unless the environment names a
/// sampler, so the program needs no library to link or to run.
fn sampler_callback<'ir>(ir: &Editor<'ir>) -> Value<'ir> {
    const NAME: &str = "lory.profile.callback";
    if let Some(known) = ir.known_global(NAME) {
        return known;
    }
    let (pointer, word) = (ir.pointer_type(), ir.int_type(32));
    let callback = ir.global(pointer, NAME);
    let call = |name, arguments: &[Value<'ir>]| {
        let result = ir.call(name, Some(pointer), arguments, arguments.len());
        result.expect("it has a result")
    };
    let if_some = |pointer, then: &dyn Fn()| _ = ir.seldom(ir.not(ir.is_null(pointer)), then);
    let load = || {
        let path = call("secure_getenv", &[ir.text(LIBRARY_VARIABLE)]);
        if_some(path, &|| {
            let library = call("dlopen", &[path, ir.int(word, RTLD_NOW)]);
            if_some(library, &|| {
                let attach = call("dlsym", &[library, ir.text(ATTACH_FUNCTION)]);
                if_some(attach, &|| ir.call_indirectly(attach, &[callback]));
            });
        });
    };
    let constructor = ir.helper("lory.profile.load", Convention::C, &[], None, |_| {
        let functions = [
            ("secure_getenv", &[pointer][..]),
            ("dlopen", &[pointer, word]),
            ("dlsym", &[pointer, pointer]),
        ];
        let are_linked = (functions.into_iter())
            .map(|(name, parameters)| ir.is_linked(name, Some(pointer), parameters, Binding::Weak))
            .reduce(|all, next| ir.binary(Op::And, all, next));
        ir.seldom(are_linked.expect("there are three"), load);
        None
    });
    ir.run_at_load(constructor);
    callback
}
