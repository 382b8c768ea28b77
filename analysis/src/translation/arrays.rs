//! Groups addresses into arrays, gives each its dimensions, and assumes that subscripts stay within them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use llvm::{BlockId, Opcode, ValueId};
use lory_scop::{
    Access, AccessKind, Array, ArrayId, AssumptionReason, Cond, Expr, LoopId, ParamId, ParamSource,
    Polyhedron, Storage, TableLevel, Type, Var, counters,
};

use super::addresses::{Address, Addresses, PointerUse};
use super::affine::{is_affine, split_by_stride};
use super::assumptions::Assumptions;
use super::delinearize::{Dimensions, Offset, delinearize};
use super::domain::Domain;
use super::evaluator::Evaluation;
use super::layout::{AccessCase, Inexact, Layout, MemoryAccess};
use super::params::Params;
use super::region_ir::RegionIr;
use super::restrictions::Failure;
use crate::names::identifier;
use crate::{Reason, Rejection};

/// Where the first dimension's byte stride is in a Fortran descriptor (`CFI_cdesc_t`).
const FIRST_STRIDE_OFFSET: i128 = 40;

/// One case of one use, as a member of an array.
struct Member<'u> {
    /// The position of `source` among the uses.
    index: usize,
    source: &'u PointerUse,
    address: &'u Address,
    offset: Option<Expr>,
}

struct Builder<'s, 'a> {
    ir: RegionIr<'a>,
    evaluation: &'s Evaluation,
    params: &'s mut Params<'a>,
    assumptions: &'s mut Assumptions,
    arrays: Vec<Array>,
    inexact: HashMap<ArrayId, Inexact>,
    byte_strided_loops: BTreeSet<LoopId>,
    /// The cases of each use.
    cases: Vec<Vec<AccessCase>>,
    /// The convex pieces of the domain of each block, with or without an implicit loop.
    pieces: HashMap<(BlockId, Vec<LoopId>), Vec<Polyhedron>>,
}

/// The `hoisted` loads are no accesses. The arrays at `flat_bases` get no constant rows and no fields.
pub fn build<'a>(
    ir: RegionIr<'a>,
    evaluation: &Evaluation,
    addresses: &Addresses,
    hoisted: &BTreeMap<ValueId, ParamId>,
    flat_bases: &HashSet<ValueId>,
    params: &mut Params<'a>,
    assumptions: &mut Assumptions,
) -> Result<Layout, Failure> {
    let uses = addresses
        .uses
        .iter()
        .filter(|source| !hoisted.contains_key(&source.instruction))
        .collect_vec();
    let mut builder = Builder {
        ir,
        evaluation,
        params,
        assumptions,
        arrays: Vec::new(),
        cases: vec![Vec::new(); uses.len()],
        pieces: HashMap::new(),
        inexact: HashMap::new(),
        byte_strided_loops: BTreeSet::new(),
    };
    let mut fixed = builder.stride_multiples(&uses)?;
    fixed.extend(
        builder
            .params
            .spaces
            .constant_params(&builder.assumptions.context)?,
    );
    let mut by_base: BTreeMap<(bool, ParamId), Vec<Member>> = BTreeMap::new();
    for (index, source) in uses.iter().enumerate() {
        for address in &source.cases {
            let offset = address
                .offset
                .as_ref()
                .map(|offset| offset.substitute(&|var| fixed.get(&var).cloned()));
            by_base
                .entry((!address.entries.is_empty(), address.base))
                .or_default()
                .push(Member {
                    index,
                    source,
                    address,
                    offset,
                });
        }
    }
    for ((_, base), mut members) in by_base {
        builder.specialize_unit_stride(&mut members)?;
        let is_flat =
            builder.params.values[base.0].is_some_and(|value| flat_bases.contains(&value));
        for field in if is_flat {
            vec![members]
        } else {
            fields(members)
        } {
            builder.add_array(base, &field, !is_flat)?;
        }
    }
    let Builder {
        arrays,
        cases,
        inexact,
        byte_strided_loops,
        ..
    } = builder;
    let mut memory_accesses: BTreeMap<ValueId, Vec<MemoryAccess>> = BTreeMap::new();
    for (source, cases) in uses.iter().zip(cases) {
        let pointer = cases
            .iter()
            .any(|case| case.access.subscripts.is_none())
            .then_some(source.pointer);
        memory_accesses
            .entry(source.instruction)
            .or_default()
            .push(MemoryAccess { cases, pointer });
    }
    Ok(Layout {
        arrays,
        memory_accesses,
        inexact,
        byte_strided_loops,
        errno_calls: addresses.errno_calls.clone(),
    })
}

/// Splits the accesses of one base where their constant offsets are so far apart that they look like
/// different members of a structure, or where they are in planes that take turns. The alias check then confirms it.
fn fields(members: Vec<Member>) -> Vec<Vec<Member>> {
    if members.iter().all(|member| member.address.plane.is_some()) {
        let by_plane = members
            .into_iter()
            .into_group_map_by(|member| member.address.plane);
        let in_order = by_plane.into_iter().sorted_by_key(|(plane, _)| *plane);
        return in_order.map(|(_, members)| members).collect();
    }
    let offsets: Option<Vec<&Expr>> = members
        .iter()
        .map(|member| {
            member
                .offset
                .as_ref()
                .filter(|offset| is_affine_in_bytes(offset))
        })
        .collect();
    let Some(offsets) = offsets.filter(|_| members[0].address.entries.is_empty()) else {
        return vec![members];
    };
    let steps = offsets
        .iter()
        .flat_map(|offset| offset.terms())
        .filter(|term| !term.factors.is_empty());
    let gap = steps
        .map(|term| term.coefficient.abs())
        .max()
        .map_or(i128::MAX, |step| (8 * step).max(1024));
    let mut groups: Vec<Vec<Member>> = Vec::new();
    let mut previous = None;
    let start = |member: &Member| member.offset.as_ref().map_or(0, Expr::constant_term);
    for member in members.into_iter().sorted_by_key(start) {
        if previous
            .replace(start(&member))
            .is_none_or(|before| start(&member) - before >= gap)
        {
            groups.push(Vec::new());
        }
        groups.last_mut().expect("a group has begun").push(member);
    }
    groups
}

/// Puts the subscripts of the tables that lead to the `members` in front of their other `subscripts`.
fn add_table_subscripts(members: &[Member], subscripts: &mut [Vec<Expr>]) -> Vec<TableLevel> {
    let level = |depth: usize| {
        let entries = members.iter().map(|member| &member.address.entries[depth]);
        let first = members[0].address.entries[depth].constant_term();
        let steps = entries.clone().map(|entry| (entry - first).content());
        let stride = steps.fold(0, num_integer::gcd).max(1);
        let field = first.rem_euclid(stride);
        for (index, entry) in subscripts.iter_mut().zip(entries) {
            index.insert(depth, (entry - field).floor_div(stride));
        }
        TableLevel {
            entry_bytes: stride as u32,
            field: field as u32,
        }
    };
    (0..members[0].address.entries.len()).map(level).collect()
}

fn is_affine_in_bytes(offset: &Expr) -> bool {
    split_by_stride(offset)
        .is_some_and(|(parts, _)| parts.keys().all(|stride| stride.as_constant().is_some()))
}

impl Builder<'_, '_> {
    /// For each byte stride `s` that some address divides by an element size `k`, its replacement `k * (s / k)`. That
    /// applies to all `uses`, so `s % k == 0` is tested here unconditionally, and not only where the division runs.
    fn stride_multiples(&mut self, uses: &[&PointerUse]) -> Result<BTreeMap<Var, Expr>, Rejection> {
        let offsets = || {
            (uses.iter().flat_map(|source| &source.cases)).filter_map(|case| case.offset.as_ref())
        };
        let mut multiples = BTreeMap::new();
        for (&id, multiple) in &self.evaluation.stride_multiples {
            if offsets().any(|offset| offset.mentions(&|var| multiple.uses(var))) {
                let is_multiple = Cond::equal(id, multiple);
                (self.assumptions).test(self.params, is_multiple, AssumptionReason::Stride)?;
                multiples.insert(Var::Param(id), multiple.clone());
            }
        }
        Ok(multiples)
    }

    /// For a stride that is loaded from a descriptor, its offset there.
    fn descriptor_offset(&self, var: Var) -> Option<i128> {
        let (params, function) = (&self.params, self.ir.function);
        let Var::Param(id) = var else { return None };
        match (
            &params.list[id].source,
            params.values[id.0].map(|value| &function[value]),
        ) {
            (ParamSource::Load { offset, .. }, _) => offset.as_constant(),
            (ParamSource::Derived(expr), _) => {
                self.descriptor_offset(expr.vars().into_iter().exactly_one().ok()?)
            }
            (_, Some(load)) if matches!(load.opcode, Opcode::Load { .. }) => {
                match function[load.operands[0]].opcode {
                    Opcode::Address { offset, .. } => Some(offset.into()),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// How many fields or arguments lie between `stride` and the nearest that this version takes to be 1. A view's
    /// strides grow away from that of its contiguous axis, whether that is the first or the last.
    fn distance_from_unit_stride(&self, stride: Var) -> Option<i128> {
        let argument = |var: Var| {
            let Var::Param(id) = var else { return None };
            match self.ir.function[self.params.values[id.0]?].opcode {
                Opcode::Argument(index) => Some(index as i128),
                _ => None,
            }
        };
        let distance = |&one: &ParamId| {
            let both = [stride, Var::Param(one)];
            let [a, b] = match both.map(argument) {
                [None, None] => both.map(|var| self.descriptor_offset(var)),
                arguments => arguments,
            };
            Some((a? - b?).abs())
        };
        let ones = self
            .params
            .fixed
            .iter()
            .filter(|(_, constant)| **constant == 1);
        ones.filter_map(|(one, _)| distance(one)).min()
    }

    /// Whether the source compares `stride`, as flang does to pick a copy of a loop for contiguous assumed-shape arrays.
    fn is_tested_by_source(&self, stride: Var) -> bool {
        let (function, Var::Param(id)) = (self.ir.function, stride) else {
            return false;
        };
        let mut users = (self.params.values[id.0].iter()).flat_map(|&value| &function[value].users);
        users.any(|&user| matches!(function[user].opcode, Opcode::Compare(_)))
    }

    /// Where every stride is a run-time number of bytes, assumes that the first is one element.
    fn specialize_unit_stride(&mut self, members: &mut [Member]) -> Result<(), Failure> {
        let parts = members
            .iter()
            .filter_map(|member| split_by_stride(member.offset.as_ref()?))
            .flat_map(|(parts, _)| parts)
            .collect_vec();
        let Ok(size) = members
            .iter()
            .map(|member| i128::from(member.source.ty.bytes()))
            .all_equal_value()
        else {
            return Ok(());
        };
        if parts
            .iter()
            .any(|(stride, _)| stride.as_constant().is_some())
        {
            return Ok(());
        }
        let in_bytes = parts
            .iter()
            .filter(|(_, part)| part.content() % size != 0)
            .filter_map(|(stride, _)| stride.as_var());
        let strides = in_bytes
            .filter_map(|var| Some((self.descriptor_offset(var)?, var)))
            .sorted()
            .dedup()
            .collect_vec();
        if let Some(&(offset, first)) = strides.first()
            && (strides.len() > 1 || offset == FIRST_STRIDE_OFFSET)
        {
            self.assumptions.test(
                self.params,
                Cond::equal(first, size),
                AssumptionReason::Stride,
            )?;
            if size > 1 && !self.is_tested_by_source(first) {
                let along = parts.iter().filter(|(stride, _)| stride.uses(first));
                let counters = along.flat_map(|(_, part)| part.vars());
                self.byte_strided_loops
                    .extend(counters.filter_map(|var| match var {
                        Var::Counter(id) => Some(id),
                        _ => None,
                    }));
            }
            members.iter_mut().for_each(|member| {
                member.offset = member
                    .offset
                    .take()
                    .map(|offset| offset.with(first, &size.into()))
            });
        }
        Ok(())
    }

    fn pieces(&mut self, source: &PointerUse) -> isl::Result<Vec<Polyhedron>> {
        let Domain { loops, set } = &source.domain;
        let key = (self.ir.function.block_of(source.instruction), loops.clone());
        if !self.pieces.contains_key(&key) {
            let set = set
                .clone()
                .intersect_params(&self.assumptions.context)?
                .coalesce()?;
            self.pieces.insert(
                key.clone(),
                self.params.spaces.polyhedra(&set, &counters(loops))?,
            );
        }
        Ok(self.pieces[&key].clone())
    }

    /// The strides and subscripts of one array. Nothing if some member has no affine subscripts.
    fn dimensions(
        &mut self,
        members: &[Member],
        constant_rows: bool,
    ) -> isl::Result<Option<Dimensions>> {
        let domains: Vec<_> = members
            .iter()
            .map(|member| self.pieces(member.source))
            .try_collect()?;
        let offset = |(member, domain): (&Member, _)| {
            Some(Offset {
                bytes: member.offset.clone()?,
                size: member.source.ty.bytes(),
                domain,
            })
        };
        let offsets: Option<Vec<Offset>> = members
            .iter()
            .zip(domains.iter().map(Vec::as_slice))
            .map(offset)
            .collect();
        let rank = |var| {
            (self.distance_from_unit_stride(var))
                .or_else(|| self.descriptor_offset(var))
                .unwrap_or(if let Var::Param(id) = var {
                    id.0 as i128
                } else {
                    0
                })
        };
        let found = offsets.map(|offsets| delinearize(&offsets, constant_rows, &rank));
        // A sub-region's statement does not record the types of its accesses, so each must cover exactly one element.
        let fits = |member: &Member, cell: i128| {
            let block = self.ir.function[member.source.instruction].block;
            block
                .and_then(|block| self.ir.cfg.sub_region(block))
                .is_none()
                || (member.source.ty != Type::BOOL && i128::from(member.source.ty.bytes()) == cell)
        };
        Ok(found.filter(|found| {
            let cell = found.strides[found.strides.len() - 1].constant_term();
            found.subscripts.iter().flatten().all(is_affine)
                && members.iter().all(|member| fits(member, cell))
        }))
    }

    fn add_array(
        &mut self,
        base: ParamId,
        members: &[Member],
        constant_rows: bool,
    ) -> Result<(), Failure> {
        let id = ArrayId(self.arrays.len());
        let (is_row, named) = (
            self.evaluation.rows.is_row(base),
            self.evaluation.rows.root(base),
        );
        let name = identifier(
            &format!("MemRef_{}", self.params.list[named].name),
            |name| self.arrays.iter().any(|array| array.name == name),
        );
        let mut array = Array {
            name,
            storage: Storage::Memory { base },
            strides: vec![1.into()],
            unit: 1,
            extents: Vec::new(),
        };
        let mut subscripts = vec![None; members.len()];
        if let Some(Dimensions {
            strides,
            subscripts: mut exact,
            has_constant_rows,
        }) = self.dimensions(members, constant_rows)?
        {
            array.unit = strides[strides.len() - 1].constant_term() as u32;
            array.strides = strides;
            let levels = add_table_subscripts(members, &mut exact);
            for subscript in exact.iter_mut().flatten() {
                *subscript = self.params.linearize(subscript)?;
            }
            self.params.check_count()?;
            array
                .strides
                .iter()
                .for_each(|stride| self.params.require(stride));
            if is_row {
                array.storage = Storage::Rows {
                    table: named,
                    touched: self.touched_rows(members, &exact, levels.len())?,
                    levels,
                };
            }
            array.extents = self.extents(members, &exact, array.unit)?;
            let is_written = members
                .iter()
                .any(|member| member.source.kind != AccessKind::Read);
            match (
                self.assume_in_bounds(&array, is_written),
                self.params.values[base.0],
            ) {
                (Err(_), Some(base)) if has_constant_rows => return Err(Failure::KeepFlat(base)),
                (outcome, _) => outcome.map_err(|rejection| Rejection {
                    at: Some(members[0].source.instruction),
                    ..rejection
                })?,
            }
            subscripts = exact.into_iter().map(Some).collect();
        } else if is_row {
            return Err(Reason::NonAffineSubscript
                .because(members[0].source.instruction, members[0].source.pointer)
                .into());
        } else {
            let unknown = members.iter().find(|member| member.offset.is_none());
            let PointerUse {
                instruction, cause, ..
            } = *unknown.unwrap_or(&members[0]).source;
            self.inexact.insert(id, Inexact { instruction, cause });
        }
        for (member, subscripts) in members.iter().zip(subscripts) {
            let PointerUse {
                kind, ty, align, ..
            } = *member.source;
            let kind = if kind == AccessKind::MustWrite && subscripts.is_none() {
                AccessKind::MayWrite
            } else {
                kind
            };
            if subscripts.is_none()
                && member
                    .source
                    .domain
                    .loops
                    .last()
                    .is_some_and(|id| id.0 >= self.ir.cfg.loops.len())
            {
                let Inexact { instruction, cause } = self.inexact[&id];
                return Err(Failure::Rejected(Rejection {
                    shown_at: Some(instruction),
                    ..Reason::NonAffineSubscript.because(member.source.instruction, cause)
                }));
            }
            self.cases[member.index].push(AccessCase {
                when: member.address.when.clone(),
                access: Access {
                    array: id,
                    kind,
                    subscripts,
                    ty,
                    align,
                    domain: None,
                },
            });
        }
        self.arrays.push(array);
        Ok(())
    }

    /// Which values of the first `levels` subscripts occur. One table has every entry between two that are read, but
    /// in a table of tables each may have another length, so a stencil's corners need not exist.
    fn touched_rows(
        &self,
        members: &[Member],
        subscripts: &[Vec<Expr>],
        levels: usize,
    ) -> isl::Result<Cond> {
        if levels == 1 {
            return Ok(Cond::TRUE);
        }
        let (spaces, context) = (&self.params.spaces, &self.assumptions.context);
        let mut rows = isl::Set::empty(spaces.universe(levels)?.get_space()?)?;
        for (member, index) in members.iter().zip(subscripts) {
            let Domain { loops, set } = &member.source.domain;
            let picked = spaces.restrict(set, &counters(loops), &member.address.when)?;
            let relation = spaces.relation(&picked, &counters(loops), &index[..levels])?;
            rows = rows.union(relation.range()?)?;
        }
        let rows = rows.intersect_params(context)?.coalesce()?;
        let vars = (0..levels).map(|depth| Var::Local(TableLevel::subscript(depth)));
        spaces.membership(&rows.gist_params(context)?, &vars.collect_vec())
    }

    /// The least and greatest subscript in each dimension.
    fn extents(
        &mut self,
        members: &[Member],
        subscripts: &[Vec<Expr>],
        unit: u32,
    ) -> Result<Vec<(Expr, Expr)>, Failure> {
        let rank = subscripts[0].len();
        let mut extents = Vec::new();
        for dim in 0..rank {
            let (mut lows, mut highs) = (Vec::new(), Vec::new());
            let mut known = HashMap::new();
            for (member, index) in members.iter().zip(subscripts) {
                let (Domain { loops, set }, shift) =
                    (&member.source.domain, index[dim].constant_term());
                let key = (
                    self.ir.function[member.source.instruction].block,
                    loops,
                    &index[dim] - shift,
                );
                if !known.contains_key(&key) {
                    let pieces = self.pieces(member.source)?;
                    let range = match &key.2 {
                        _ if pieces.is_empty() => continue,
                        linear if linear.is_linear() => {
                            // With `8 * i < n`, the bound of `8 * i` itself would be up to 7 too high, and the
                            // array would seem to reach into the next.
                            let step = linear.content().max(1);
                            Polyhedron::extremes(&pieces, &linear.floor_div(step), &Var::is_param)
                                .map(|(low, high)| (low * step, high * step))
                        }
                        other => self.params.spaces.extremes(
                            &set.clone().intersect_params(&self.assumptions.context)?,
                            &counters(loops),
                            other,
                        )?,
                    };
                    known.insert(
                        key.clone(),
                        range.ok_or(Reason::UnboundedLoop.at(member.source.instruction))?,
                    );
                }
                let more_cells = if dim + 1 == rank {
                    member.source.ty.bytes() / unit - 1
                } else {
                    0
                };
                lows.push(&known[&key].0 + shift);
                highs.push(&known[&key].1 + shift + i128::from(more_cells));
            }
            let context = self
                .params
                .spaces
                .polyhedra(&self.assumptions.context, &[])?;
            let lowest = without_dominated(lows.iter().map(|low| -low).collect(), &context)
                .into_iter()
                .map(|low| -low);
            extents.push((
                Expr::least(lowest).unwrap_or_default(),
                Expr::greatest(without_dominated(highs, &context)).unwrap_or_default(),
            ));
        }
        Ok(extents)
    }

    /// Each stride must exceed the span of the smaller ones, so that different subscripts are different
    /// bytes. For an array that is only read, it is enough that its range is known.
    fn assume_in_bounds(&mut self, array: &Array, is_written: bool) -> Result<(), Rejection> {
        let everywhere = Domain::everywhere(&self.params.spaces)?;
        let mut span = Expr::from(i128::from(array.unit));
        for (stride, (first, last)) in array.strides.iter().rev().zip(array.extents.iter().rev()) {
            let room = if is_written {
                stride - &span
            } else {
                stride.clone()
            };
            let condition = Cond::le(0, room.floor_div(room.content().max(1)));
            if room.is_linear()
                && is_affine(&room.floor_div(room.content().max(1)))
                && !room.mentions(&|var| !self.params.spaces.params().contains(&var))
            {
                self.assumptions.assume(
                    self.params,
                    &condition,
                    AssumptionReason::InBounds,
                    &everywhere,
                )?;
            } else {
                self.assumptions
                    .test(self.params, condition, AssumptionReason::InBounds)?;
            }
            span = span + stride * (last - first);
        }
        Ok(())
    }
}

/// The `candidates` for a maximum, without those that are at most another one throughout `context`.
fn without_dominated(candidates: Vec<Expr>, context: &[Polyhedron]) -> Vec<Expr> {
    let reaches = |high: &Expr, low: &Expr| match (high - low).as_constant() {
        Some(difference) => difference >= 0,
        None => context
            .iter()
            .all(|piece| piece.implies(&Cond::le(low, high))),
    };
    let mut kept: Vec<Expr> = Vec::new();
    for candidate in candidates.into_iter().unique() {
        if !kept.iter().any(|other| reaches(other, &candidate)) {
            kept.retain(|other| !reaches(&candidate, other));
            kept.push(candidate);
        }
    }
    kept
}
