//! The accesses of calls that go through none of their arguments: reads of any memory, and `errno`.

use llvm::{Function, Library, Opcode, ValueId};
use lory_scop::{Access, AccessKind, Array, ArrayId, Cond, Storage, Type};

use super::layout::{AccessCase, Layout, MemoryAccess};

/// Each of these only ever stores one value to `errno`, so its calls may run in any order.
const ONE_ERRNO_VALUE: [Library; 2] = [Library::SquareRoot, Library::Exponential];

/// `layout`, with a read of every array for each of the `reading_calls`, and with `errno` as an array if
/// the order of its accesses matters.
pub fn add(function: &Function, mut layout: Layout, reading_calls: &[ValueId]) -> Layout {
    let mut add_access = |call: ValueId, array, kind, subscripts| {
        let access = Access {
            array,
            kind,
            subscripts,
            ty: Type::Int(8),
            align: 1,
            domain: None,
        };
        let case = AccessCase {
            when: Cond::TRUE,
            access,
        };
        let accesses = layout.memory_accesses.entry(call).or_default();
        accesses.push(MemoryAccess {
            cases: vec![case],
            pointer: None,
        });
    };
    for &call in reading_calls {
        for array in (0..layout.arrays.len()).map(ArrayId) {
            add_access(call, array, AccessKind::Read, None);
        }
    }
    let is_ordered = !commute(function, &layout.errno_calls) || !reading_calls.is_empty();
    if is_ordered && !layout.errno_calls.is_empty() {
        let errno = ArrayId(layout.arrays.len());
        layout.arrays.push(Array {
            name: "errno".into(),
            storage: Storage::Errno,
            strides: Vec::new(),
            unit: 1,
            extents: Vec::new(),
        });
        for &call in reading_calls {
            add_access(call, errno, AccessKind::Read, Some(Vec::new()));
        }
        for &call in &layout.errno_calls {
            add_access(call, errno, AccessKind::MayWrite, Some(Vec::new()));
        }
    }
    layout
}

/// Whether `calls` leave the same `errno` in any order.
fn commute(function: &Function, calls: &[ValueId]) -> bool {
    ONE_ERRNO_VALUE.iter().any(|&family| {
        calls.iter().all(|&call| match &function[call].opcode {
            Opcode::Call(call) => call.library == family,
            _ => false,
        })
    })
}
