//! The arrays, variables and random choices of a kernel that is being generated.

use std::collections::BTreeSet;

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::{Array, Content, Idiom, Scalar, Storage, Variable};

pub const INTEGERS: [Scalar; 8] = {
    use Scalar::*;
    [U8, I8, U16, I16, U32, I32, U64, I64]
};
/// From this many on, an array is reused where one fits. It keeps a kernel within the arrays that the harness has.
const ENOUGH_ARRAYS: usize = 12;

pub struct Builder<'a> {
    pub rng: &'a mut ChaCha8Rng,
    pub arrays: Vec<Array>,
    pub variables: Vec<Variable>,
    /// Those of the statement that is being generated.
    pub idioms: BTreeSet<Idiom>,
    /// Variables that later expressions may read, as C text.
    pub readable: Vec<(String, Scalar)>,
    /// What stands before the name of an array or a size.
    pub prefix: String,
    pub has_signed_counter: bool,
    /// A loop over `row` is around the one over `i`.
    pub has_rows: bool,
    /// The counter `j` is in scope.
    pub is_in_inner_loop: bool,
    /// The type of most of its floats.
    pub real: Scalar,
}

impl Builder<'_> {
    pub fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        self.rng.random_range(0..limit)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(self.rng).expect("there is a choice").clone()
    }

    pub fn note(&mut self, idiom: Idiom) {
        self.idioms.insert(idiom);
    }

    /// The bound of `i`.
    pub fn length(&self) -> String {
        format!("{}n", self.prefix)
    }

    /// The bound of `j`.
    pub fn inner_length(&self) -> String {
        format!("{}m", self.prefix)
    }

    pub fn any_float(&mut self) -> Scalar {
        self.pick(&[
            self.real,
            self.real,
            self.real,
            self.real,
            Scalar::F32,
            Scalar::F64,
        ])
    }

    pub fn any_scalar(&mut self) -> Scalar {
        if self.chance(0.7) {
            self.any_float()
        } else {
            self.pick(&INTEGERS)
        }
    }

    pub fn input(&mut self, fields: &[Scalar], content: Content) -> String {
        // Reading what the loop writes, at an unrelated subscript, mostly keeps it scalar.
        let is_written = content == Content::Data && self.chance(0.03);
        self.array(fields, content, is_written, 0.5)
    }

    pub fn output(&mut self, fields: &[Scalar]) -> String {
        self.array(fields, Content::Data, true, 0.1)
    }

    fn array(
        &mut self,
        fields: &[Scalar],
        content: Content,
        is_written: bool,
        reuse_chance: f64,
    ) -> String {
        let fits = |array: &&Array| {
            array.fields == fields && array.content == content && array.is_written == is_written
        };
        let fitting: Vec<_> = self
            .arrays
            .iter()
            .filter(fits)
            .map(|array| array.name.clone())
            .collect();
        let reuses = self.chance(reuse_chance) || self.arrays.len() >= ENOUGH_ARRAYS;
        let name = if reuses && !fitting.is_empty() {
            self.pick(&fitting)
        } else {
            let name = format!("a{}", self.arrays.len());
            self.arrays.push(Array {
                name: name.clone(),
                fields: fields.to_vec(),
                content,
                is_written,
            });
            name
        };
        format!("{}{name}", self.prefix)
    }

    pub fn variable(&mut self, scalar: Scalar, storage: Storage, initial: &str) -> String {
        let stem = match storage {
            Storage::Temporary => "t",
            Storage::Carried => "carried",
            Storage::LocalArray(_) => "local",
            Storage::GlobalArray => "scratch",
        };
        // The program's kernels share the global arrays, so there a name implies a type.
        let name = format!("{stem}{}_{}", self.variables.len(), scalar.name());
        self.variables.push(Variable {
            name: name.clone(),
            scalar,
            initial: initial.into(),
            storage,
        });
        name
    }

    pub fn temporary(&mut self, scalar: Scalar) -> String {
        self.variable(scalar, Storage::Temporary, "0")
    }

    /// Runs `generate` in a scope in which expressions may also read `names`.
    pub fn reading<T>(
        &mut self,
        names: &[(String, Scalar)],
        generate: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.readable.clone();
        self.readable.extend_from_slice(names);
        let generated = generate(self);
        self.readable = outer;
        generated
    }
}
