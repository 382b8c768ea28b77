//! Kernels that read neighbours: the ground of fusion, skewing and time tiling.

use super::builder::{Builder, nest, whole};
use crate::nest::index::{Counter, I, Index, J, K, M, N, P, Size, T, U, clamp, remainder};
use crate::nest::tree::{Binary, Loop, Place, Statement, Unary, Value, set, up};
use crate::nest::{ArrayId, Element};

/// The axes of a grid, outermost first.
struct Grid {
    axes: Vec<(Counter, Size)>,
    /// Whether subscripts are clamped, so that sweeps can cover the border.
    clamped: bool,
}

impl Grid {
    fn loops(&self, margin: i64) -> Vec<(Counter, Index, Index)> {
        let margin = if self.clamped { 0 } else { margin };
        self.axes
            .iter()
            .map(|&(counter, size)| (counter, margin.into(), size - margin))
            .collect()
    }

    fn point(&self, offsets: &[i64]) -> Vec<Index> {
        let along = |(&(counter, size), &offset): (&(Counter, Size), &i64)| {
            if self.clamped && offset != 0 {
                clamp(counter + offset, size)
            } else {
                counter + offset
            }
        };
        self.axes.iter().zip(offsets).map(along).collect()
    }

    fn centre(&self) -> Vec<Index> {
        self.point(&[0; 3])
    }

    /// Offsets of at most `radius`: a full star, or a lopsided few.
    fn neighbours(&self, b: &mut Builder, radius: i64) -> Vec<[i64; 3]> {
        if b.chance(0.5) {
            let arm = |axis: usize, length| {
                std::array::from_fn(|other| if other == axis { length } else { 0 })
            };
            let arms =
                (0..self.axes.len()).flat_map(|axis| [arm(axis, -radius), arm(axis, radius)]);
            return arms.chain(b.chance(0.6).then_some([0; 3])).collect();
        }
        (0..b.range(2..=5))
            .map(|_| b.sizes(-radius..=radius))
            .collect()
    }

    /// A weighted sum of neighbours, which `read` turns into places. The weights add up to at most one.
    fn average(&self, b: &mut Builder, radius: i64, read: impl Fn(Vec<Index>) -> Place) -> Value {
        let neighbours = self.neighbours(b, radius);
        let count = neighbours.len() as u32;
        let terms = neighbours
            .iter()
            .map(|offsets| Value::from(read(self.point(offsets))));
        // An odd weight loses no bits of an integer.
        let weight = Value::Sixteenths(if b.element.is_float() { 16 / count } else { 3 });
        let add = |sum, term| sum + term;
        match b.range(0..=3) {
            0 => terms
                .reduce(add)
                .map(|sum| sum / Value::Sixteenths(16 * count)),
            1 => terms.map(|term| weight.clone() * term).reduce(add),
            _ => terms.reduce(add).map(|sum| weight * sum),
        }
        .expect("there are neighbours")
    }

    fn smooth(&self, b: &mut Builder, radius: i64, to: ArrayId, from: ArrayId) -> Vec<Statement> {
        let average = self.average(b, radius, |point| from.at(point));
        nest(
            &self.loops(radius),
            vec![set(&to.at(self.centre()), average)],
        )
    }
}

pub fn time_steps(b: &mut Builder) -> Vec<Statement> {
    let rank = b.pick(&[1, 1, 2, 2, 2, 2, 3]);
    let sizes = b.pick(&[[N, N, N], [N, M, M], [N, M, N]]);
    let grid = Grid {
        axes: [I, J, K].into_iter().zip(sizes).take(rank).collect(),
        clamped: b.chance(0.08),
    };
    let radius = b.pick(&[1, 1, 1, 2]);
    let u = b.array(rank);
    let step = match b.range(0..=9) {
        0 | 1 => grid.smooth(b, radius, u, u),
        2 | 3 => {
            let v = b.array(rank);
            [grid.smooth(b, radius, v, u), grid.smooth(b, radius, u, v)].concat()
        }
        4 | 5 => {
            let next = b.array(rank);
            [
                grid.smooth(b, radius, next, u),
                copy_back(b, &grid, radius, u, next),
            ]
            .concat()
        }
        6 => {
            let next = b.twin(u);
            [
                grid.smooth(b, radius, next, u),
                vec![Statement::Swap(u, next)],
            ]
            .concat()
        }
        7 if rank < 3 => alternating_planes(b, &grid, radius),
        8 => red_black(b, &grid, u),
        _ => staggered_fields(b, &grid, u),
    };
    let steps = if b.chance(0.85) {
        Index::from(P)
    } else {
        b.range(2..=20).into()
    };
    vec![up(T, 0, steps, step)]
}

fn copy_back(
    b: &mut Builder,
    grid: &Grid,
    margin: i64,
    to: ArrayId,
    from: ArrayId,
) -> Vec<Statement> {
    let (to, from, loops) = (
        to.at(grid.centre()),
        from.at(grid.centre()),
        grid.loops(margin),
    );
    if b.chance(0.6) {
        return nest(&loops, vec![set(&to, from)]);
    }
    let last = grid.axes.len() - 1;
    let (counter, size) = grid.axes[last];
    nest(&loops[..last], vec![b.copy_row(&to, &from, counter, size)])
}

/// One more dimension holds the time step, whole or modulo two.
fn alternating_planes(b: &mut Builder, grid: &Grid, radius: i64) -> Vec<Statement> {
    let planes = b.array(grid.axes.len() + 1);
    let (now, next) = if b.chance(0.7) {
        (remainder(T, 2), remainder(T + 1, 2))
    } else {
        (T.into(), T + 1)
    };
    let in_plane =
        |plane: &Index, point: Vec<Index>| planes.at([vec![plane.clone()], point].concat());
    let average = grid.average(b, radius, |point| in_plane(&now, point));
    nest(
        &grid.loops(radius),
        vec![set(&in_plane(&next, grid.centre()), average)],
    )
}

fn red_black(b: &mut Builder, grid: &Grid, u: ArrayId) -> Vec<Statement> {
    let relax = set(
        &u.at(grid.centre()),
        grid.average(b, 1, |point| u.at(point)),
    );
    let mut loops = grid.loops(1);
    let (counter, lower, upper) = loops.pop().expect("a grid has an axis");
    let colour = remainder(
        loops
            .iter()
            .fold(Index::from(U), |sum, outer| sum + outer.0),
        2,
    );
    let row = Loop {
        step: 2,
        ..Loop::new(counter, lower + colour, upper, vec![relax])
    };
    loops.insert(0, whole(U, 2));
    nest(&loops, vec![Statement::Loop(row)])
}

/// A flux along each axis, then the field from their differences, each on a domain of its own.
fn staggered_fields(b: &mut Builder, grid: &Grid, field: ArrayId) -> Vec<Statement> {
    let here = field.at(grid.centre());
    let mut body = Vec::new();
    let mut change = Value::from(&here);
    for axis in 0..grid.axes.len() {
        let flux = b.array(grid.axes.len());
        let beside = |step| {
            grid.point(&std::array::from_fn::<_, 3, _>(|other| {
                if other == axis { step } else { 0 }
            }))
        };
        let mut loops = grid.loops(0);
        loops[axis].2.constant -= 1;
        let flow = flux.at(grid.centre());
        body.extend(nest(
            &loops,
            vec![set(
                &flow,
                &flow + Value::Sixteenths(5) * (&here - field.at(beside(1))),
            )],
        ));
        change = change + Value::Sixteenths(5) * (flux.at(beside(-1)) - flow);
    }
    let mut loops = grid.loops(0);
    loops.iter_mut().for_each(|bounds| bounds.1.constant += 1);
    body.extend(nest(&loops, vec![set(&here, change)]));
    body
}

/// Stages that each filter an earlier image or combine two of them.
pub fn image_pipeline(b: &mut Builder) -> Vec<Statement> {
    let grid = Grid {
        axes: vec![(I, N), (J, M)],
        clamped: b.chance(0.25),
    };
    let pixel = b.pick(&[b.element, b.element, Element::U8]);
    let mut images = vec![b.array_of(pixel, 2)];
    let (mut body, mut margin) = (Vec::new(), 0);
    for _ in 0..b.range(2..=5) {
        let (latest, earlier) = (images[images.len() - 1], b.pick(&images));
        let (x, y) = (latest.at(grid.centre()), earlier.at(grid.centre()));
        let value = match b.range(0..=6) {
            0 => (&x * &x + &y * &y).unary(Unary::Root),
            1 => Binary::Min.of(Binary::Difference.of(x, &y * b.weight()), b.weight()),
            2 => &y + Value::Alpha * (&y - x),
            _ => {
                margin += 1;
                grid.average(b, 1, |point| latest.at(point))
            }
        };
        // Reusing a buffer adds the dependences that stand in the way of fusion.
        let target = if b.chance(0.15) { earlier } else { b.array(2) };
        let mut loops = grid.loops(margin);
        if b.chance(0.15) {
            loops.reverse();
        }
        body.extend(nest(&loops, vec![set(&target.at(grid.centre()), value)]));
        images.push(target);
    }
    body
}

/// A filter over pixels whose channels lie side by side. It may leave a channel out, or work in place.
pub fn interleaved_channels(b: &mut Builder) -> Vec<Statement> {
    let grid = Grid {
        axes: vec![(I, N), (J, M)],
        clamped: b.chance(0.5),
    };
    let channels = b.range(2..=4);
    let used = if b.chance(0.7) {
        channels
    } else {
        b.range(1..=channels)
    };
    let from = b.array(2);
    let to = if b.chance(0.2) { from } else { b.array(2) };
    let in_channel = |array: ArrayId, point: Vec<Index>| {
        array.at(vec![point[0].clone(), &point[1] * channels + K])
    };
    let average = grid.average(b, 1, |point| in_channel(from, point));
    let loops = [grid.loops(1), vec![whole(K, used)]].concat();
    nest(&loops, vec![set(&in_channel(to, grid.centre()), average)])
}
