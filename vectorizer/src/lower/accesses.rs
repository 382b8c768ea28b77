//! Loads and stores. Adjacent fields of each lane's structure move together, and shuffles sort them into vectors.
//!
//! Where a masked access is scalarized, inactive lanes get the address of a spare buffer, so no lane needs a branch.

use itertools::Itertools;
use lory_scop::Type;

use super::strip::Strip;
use crate::code::{Odds, Op as Code, Value, ValueType};
use crate::graph::{NodeId, Op, POINTER};
use crate::operators::{Arithmetic, Cast, Predicate, Signedness};

/// The size of each of the two spare buffers.
pub const SPARE_BYTES: u32 = 256;
/// Every target shuffles within blocks of this size in one instruction.
const BLOCK_BYTES: u32 = 16;
/// Up to so many narrow fields, all lanes' structures are moved as one vector.
const MAX_INTERLEAVED: u32 = 4;

/// Fields that follow each other without a gap.
#[derive(Clone, Copy)]
struct Run<'a> {
    fields: &'a [NodeId],
    element: Type,
    align: u32,
    mask: Option<Value>,
    /// The elements from one lane's first field to the next one's, if that is a whole constant.
    stride: Option<i128>,
}

impl Run<'_> {
    fn count(&self) -> u32 {
        self.fields.len() as u32
    }

    /// The stride, if one wide access and shuffles are better than an access for each lane.
    fn interleaving(&self) -> Option<u32> {
        let stride = u32::try_from(self.stride?).ok()?;
        let most = match self.element.bytes() {
            ..4 => MAX_INTERLEAVED,
            4 => 3,
            _ => 2,
        };
        (self.mask.is_none() && (self.count().max(2)..=most).contains(&stride)).then_some(stride)
    }

    /// The first field and the number of fields of each part that a lane moves with one instruction.
    fn pieces(&self, lanes: u32) -> Vec<(u32, u32)> {
        let most = match self.element.bytes() {
            bytes @ ..4 => 8 / bytes,
            bytes => lanes.min(BLOCK_BYTES / bytes),
        };
        let piece = |first: u32| {
            (first < self.count()).then(|| (first, 1 << most.min(self.count() - first).ilog2()))
        };
        std::iter::successors(piece(0), |&(first, count)| piece(first + count)).collect()
    }

    /// Several narrow fields move as one integer.
    fn piece_type(&self, count: u32) -> ValueType {
        match self.element.bytes() {
            bytes @ ..4 => ValueType::scalar(Type::Int(8 * bytes * count)),
            _ => ValueType {
                element: self.element,
                lanes: count,
            },
        }
    }
}

impl Strip<'_> {
    /// Whether `access` is a load with a constant stride between the lanes, as opposed to a store or a gather.
    pub fn is_one_load(&self, access: NodeId) -> bool {
        let (analysis, cluster) = (
            self.context.analysis,
            self.context.analysis.memory.cluster_of(access),
        );
        let is_gathered = cluster
            .variables
            .iter()
            .any(|&variable| analysis.variance.varies(variable));
        !analysis.memory.references[&access].writes
            && !is_gathered
            && cluster.stride.as_constant().is_some()
    }

    /// The bytes from one lane's element to the next one's, if they are constant.
    fn lane_stride(&self, access: NodeId) -> Option<i128> {
        let memory = &self.context.analysis.memory;
        let (cluster, place) = (
            memory.cluster_of(access),
            &self.context.places[memory.references[&access].cluster.0],
        );
        let is_uniform = cluster
            .variables
            .iter()
            .all(|&variable| self.code.lanes(self.value(variable)) == 1);
        Some(cluster.stride.as_constant().filter(|_| is_uniform)? * place.scale + place.lane_bytes)
    }

    pub fn address(&mut self, access: NodeId, lane: u32) -> Value {
        let reference = self.context.analysis.memory.references[&access];
        let place = &self.context.places[reference.cluster.0];
        let pointer = place.pointer.map(|pointer| self.lane(pointer, lane));
        let values = place
            .slopes
            .iter()
            .map(|&(variable, _)| self.lane(variable, lane))
            .collect_vec();
        let first = self.first;
        let constant =
            reference.offset * place.scale + i128::from(self.first_lane + lane) * place.lane_bytes;
        self.code.unpriced(|code| {
            let mut address =
                pointer.map_or(place.origin, |pointer| code.offset(pointer, place.origin));
            let lane = code.number(lane);
            let slopes = place.slopes.iter().map(|&(_, slope)| slope).zip(values);
            for (slope, value) in [(place.stride, first)]
                .into_iter()
                .chain(slopes)
                .chain([(place.stride, lane)])
            {
                let bytes = code.mul(value, slope);
                address = code.offset(address, bytes);
            }
            code.offset_by(address, constant)
        })
    }

    /// For a table that the loop does not write.
    pub fn load_in_lane(&mut self, load: NodeId, lane: u32) -> Value {
        let (address, align) = (self.address(load, lane), self.alignment(load));
        let is_stable = true;
        self.code.value(
            Code::Load { align, is_stable },
            &[address],
            self.graph[load].ty,
            1,
        )
    }

    fn alignment(&self, access: NodeId) -> u32 {
        let node = &self.graph[access];
        node.access()
            .expect("it is an access")
            .align
            .min(node.ty.bytes())
    }

    pub fn access(&mut self, fields: &[NodeId]) {
        let (graph, memory) = (self.graph, &self.context.analysis.memory);
        let (element, writes) = (graph[fields[0]].ty, memory.references[&fields[0]].writes);
        let bytes = i128::from(element.bytes());
        let is_next = |a: &NodeId, b: &NodeId| {
            memory.references[a].offset + bytes == memory.references[b].offset
        };
        for fields in fields
            .chunk_by(is_next)
            .flat_map(|run| run.chunks((SPARE_BYTES / element.bytes()) as usize))
        {
            let is_safe = !writes
                && fields
                    .iter()
                    .all(|&field| memory.is_always_readable(graph, field));
            let stride = if self.lanes == 1 {
                Some(0)
            } else {
                self.lane_stride(fields[0])
            };
            let run = Run {
                fields,
                element,
                align: fields
                    .iter()
                    .map(|&field| self.alignment(field))
                    .min()
                    .unwrap_or(1),
                mask: self.mask(fields[0]).filter(|_| !is_safe),
                stride: stride
                    .filter(|stride| stride % bytes == 0)
                    .map(|stride| stride / bytes),
            };
            let values = match self.are_indices_consecutive(&run) {
                Some(are_consecutive) => self.whole_or_by_lane(run, are_consecutive),
                None => self.transfer(&run),
            };
            fields
                .iter()
                .zip(values)
                .for_each(|(&field, value)| self.define(field, value));
        }
    }

    /// Returns what it loads.
    fn transfer(&mut self, run: &Run) -> Vec<Value> {
        if self.context.analysis.memory.references[&run.fields[0]].writes {
            self.store(run);
            return Vec::new();
        }
        self.load(run)
    }

    /// For an unmasked access `x[table[i]]`, a run-time test that the lanes' indices are consecutive, as most are in a
    /// mesh's table of neighbours or cells. Nothing for any other access.
    fn are_indices_consecutive(&mut self, run: &Run) -> Option<Value> {
        let (graph, memory) = (self.graph, &self.context.analysis.memory);
        let cluster = memory.cluster_of(run.fields[0]);
        let (&[variable], None, None, 1) =
            (&cluster.variables[..], run.stride, run.mask, run.count())
        else {
            return None;
        };
        let (index, signedness) = match graph[variable].op {
            Op::Cast {
                kind: Cast::Extend(signedness),
                ..
            } => (graph[variable].operands[0], signedness),
            _ => (variable, Signedness::Signed),
        };
        let table = *memory
            .references
            .get(&index)
            .filter(|_| graph[index].ty != POINTER)?;
        let is_list =
            memory.clusters[table.cluster.0].stride == table.bytes.into() && table.bytes >= 4;
        let is_element = cluster.slope(variable) == i128::from(run.element.bytes()).into()
            && cluster.stride.is_zero();
        let is_scaled = memory.array_of(run.fields[0]).scratch.is_some();
        if !is_list || !is_element || is_scaled || self.code.lanes(self.value(index)) == 1 {
            return None;
        }
        let (first, lanes) = (
            self.lane(index, 0),
            self.code
                .value(Code::LaneNumbers(0), &[], graph[index].ty, self.lanes),
        );
        let expected = self.code.add(first, lanes);
        let differs = self
            .code
            .compare(Predicate::NotEqual, self.value(index), expected);
        let any = self.code.any(differs);
        let (all, last) = (self.code.not(any), self.lane(index, self.lanes - 1));
        let rises = self.code.compare(Predicate::Less(signedness), first, last);
        Some(self.code.binary(Arithmetic::And, all, rises))
    }

    /// Branches between one vector access and an access for each lane. Only the second is priced.
    fn whole_or_by_lane(&mut self, run: Run, are_consecutive: Value) -> Vec<Value> {
        let is_load = !self.context.analysis.memory.references[&run.fields[0]].writes;
        let (element, lanes) = (run.element, self.lanes);
        let loaded = is_load.then(|| self.code.declare(ValueType { element, lanes }));
        let transfer = |strip: &mut Self, stride| {
            let values = strip.transfer(&Run { stride, ..run });
            loaded
                .into_iter()
                .zip(values)
                .for_each(|(variable, value)| strip.code.set(variable, value));
        };
        let branch = self.code.open_branch(are_consecutive, Odds::Unpriced);
        transfer(self, Some(1));
        let scattered = self.code.open_other_side(branch);
        transfer(self, None);
        self.code.close_other_side(scattered);
        Vec::from_iter(loaded.map(|variable| self.code.get(variable)))
    }

    /// For a single field whose lanes are side by side: the lowest address, and whether the last lane has it.
    fn side_by_side(&mut self, run: &Run) -> Option<(Value, bool)> {
        let is_reversed = match (run.stride?, run.count()) {
            (1, 1) => false,
            (-1, 1) => true,
            _ => return None,
        };
        let lowest = if is_reversed { self.lanes - 1 } else { 0 };
        Some((self.address(run.fields[0], lowest), is_reversed))
    }

    fn ordered(&mut self, value: Value, is_reversed: bool) -> Value {
        let vector = self.code.widened(value, self.lanes);
        if is_reversed {
            self.code.reversed(vector)
        } else {
            vector
        }
    }

    fn can_mask(&self, run: &Run) -> bool {
        run.mask.is_none() || self.context.machine.has_masks(run.element.bytes())
    }

    /// Each lane's address of the first field, or else `spare`.
    fn lane_addresses(&mut self, run: &Run, spare: Value) -> Vec<Value> {
        let lanes = self.lanes;
        let in_lane = |lane| {
            let address = self.address(run.fields[0], lane);
            run.mask.map_or(address, |mask| {
                let is_on = self.code.extract(mask, lane);
                self.code.select(is_on, address, spare)
            })
        };
        (0..lanes).map(in_lane).collect()
    }

    fn load(&mut self, run: &Run) -> Vec<Value> {
        let (element, align, lanes) = (run.element, run.align, self.lanes);
        if run.stride == Some(0) {
            return run
                .fields
                .iter()
                .map(|&field| self.load_uniform(run, field))
                .collect();
        }
        if let Some((address, is_reversed)) = self.side_by_side(run).filter(|_| self.can_mask(run))
        {
            let mask = run.mask.map(|mask| self.ordered(mask, is_reversed));
            let operands = [address].into_iter().chain(mask).collect_vec();
            let is_stable = false;
            let vector =
                self.code
                    .value(Code::Load { align, is_stable }, &operands, element, lanes);
            return vec![self.ordered(vector, is_reversed)];
        }
        if let Some(stride) = run.interleaving() {
            let address = self.address(run.fields[0], 0);
            let ty = ValueType {
                element,
                lanes: (lanes - 1) * stride + run.count(),
            };
            let all = self.code.load(address, ty, align);
            return (0..run.count())
                .map(|field| self.code.field(all, field, stride, lanes))
                .collect();
        }
        let addresses = self.lane_addresses(run, self.context.spare[0]);
        let mut fields = Vec::new();
        for (first, count) in run.pieces(lanes) {
            let code = &mut *self.code;
            let piece = |&address: &Value| {
                let address = code.offset_by(address, (first * element.bytes()).into());
                code.load(address, run.piece_type(count), align)
            };
            let pieces = addresses.iter().map(piece).collect_vec();
            if run.piece_type(count).lanes == 1 {
                let all = code.vector_of(&pieces);
                let all = code.reinterpreted(all, element, count * lanes);
                fields.extend((0..count).map(|field| code.field(all, field, count, lanes)));
            } else {
                let row = |row: usize| {
                    code.concatenation(
                        &pieces[row..]
                            .iter()
                            .copied()
                            .step_by(count as usize)
                            .collect_vec(),
                    )
                };
                let rows = (0..count as usize).map(row).collect();
                fields.extend(code.transposed(rows));
            }
        }
        fields
    }

    fn load_uniform(&mut self, run: &Run, field: NodeId) -> Value {
        let address = self.uniform_address(run, field, self.context.spare[0]);
        self.code
            .load(address, ValueType::scalar(run.element), run.align)
    }

    /// The address that all lanes have for `field`, or `spare` if none is on.
    fn uniform_address(&mut self, run: &Run, field: NodeId, spare: Value) -> Value {
        let mut address = self.address(field, 0);
        let is_busy = self.graph[field]
            .site
            .guard
            .is_some_and(|guard| self.busy.contains(&guard));
        if let Some(mask) = run.mask.filter(|_| !is_busy) {
            let any = self.code.any(mask);
            address = self.code.select(any, address, spare);
        }
        address
    }

    fn store(&mut self, run: &Run) {
        let (graph, align, lanes) = (self.graph, run.align, self.lanes);
        let is_uniform =
            |&field: &NodeId| self.code.lanes(self.value(graph[field].operands[1])) == 1;
        if run.stride == Some(0) && (run.mask.is_none() || run.fields.iter().all(is_uniform)) {
            for &field in run.fields {
                let (address, value) = (
                    self.uniform_address(run, field, self.context.spare[1]),
                    self.lane(graph[field].operands[1], lanes - 1),
                );
                self.code.store(address, value, align);
            }
            return;
        }
        let stored = |&field: &NodeId| {
            self.code
                .widened(self.value(graph[field].operands[1]), lanes)
        };
        let values = run.fields.iter().map(stored).collect_vec();
        let can_blend = run.mask.is_some()
            && self
                .context
                .analysis
                .memory
                .is_always_written(graph, run.fields[0]);
        if let Some((address, is_reversed)) = self
            .side_by_side(run)
            .filter(|_| can_blend || self.can_mask(run))
        {
            let value = self.ordered(values[0], is_reversed);
            return match run.mask.map(|mask| self.ordered(mask, is_reversed)) {
                Some(mask) if can_blend => {
                    let old = self.code.load(address, self.code.ty(value), align);
                    let value = self.code.select(mask, value, old);
                    self.code.store(address, value, align)
                }
                Some(mask) => self
                    .code
                    .effect(Code::Store { align }, &[address, value, mask]),
                None => self.code.store(address, value, align),
            };
        }
        if run.interleaving() == Some(run.count()) {
            let (address, all) = (
                self.address(run.fields[0], 0),
                self.code.interleaved(&values),
            );
            return self.code.store(address, all, align);
        }
        let addresses = self.lane_addresses(run, self.context.spare[1]);
        let mut pieces = Vec::new();
        for (first, count) in run.pieces(lanes) {
            let (code, ty) = (&mut *self.code, run.piece_type(count));
            let fields = &values[first as usize..(first + count) as usize];
            let of_lanes = if ty.lanes == 1 {
                let all = code.interleaved(fields);
                let all = code.reinterpreted(all, ty.element, lanes);
                (0..lanes).map(|lane| code.extract(all, lane)).collect_vec()
            } else {
                let rows = code.transposed(fields.to_vec());
                let block = |lane: u32| (rows[(lane % count) as usize], lane / count * count);
                (0..lanes)
                    .map(block)
                    .map(|(row, start)| code.shuffle(&[row], start..start + count))
                    .collect()
            };
            pieces.push((first * run.element.bytes(), of_lanes));
        }
        for (lane, address) in addresses.into_iter().enumerate() {
            for (offset, of_lanes) in &pieces {
                let address = self.code.offset_by(address, (*offset).into());
                self.code.store(address, of_lanes[lane], align);
            }
        }
    }
}
