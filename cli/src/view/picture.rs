//! Draws a corner of an iteration space as SVG: the outer counter runs down, and the inner one across.

use std::collections::HashMap;

use itertools::Itertools;
use lory_report::{Picture, Tiling};
use maud::{Markup, html};

/// In pixels.
const CELL: f64 = 26.0;
const MARGIN: f64 = 46.0;
const POINT_RADIUS: f64 = 2.6;
/// The report has about a dozen points a side, so no edge of a larger tile would show.
const LARGEST_TRUE_TILE: u32 = 8;
const SHRUNK_TILE: u32 = 4;

type Point = [i64; 2];

/// What the figures share. Once in a page.
pub fn definitions() -> Markup {
    html! {
        svg.definitions aria-hidden="true" {
            marker #arrowhead viewBox="0 0 6 6" refX="5" refY="3"
                markerWidth="5" markerHeight="5" orient="auto" {
                path d="M0 0L6 3L0 6z" {}
            }
        }
    }
}

pub fn figure(picture: &Picture) -> Markup {
    let range = |axis: usize| {
        picture
            .points
            .iter()
            .map(|point| point[axis])
            .minmax()
            .into_option()
    };
    let (Some((top, bottom)), Some((left, right))) = (range(0), range(1)) else {
        return html! {};
    };
    let grid = Grid { top, left };
    let (width, height) = (grid.x(right) + CELL, grid.y(bottom) + CELL);
    let [outer, inner] = &picture.axes;
    html! {
        figure {
            svg.space width=(width) height=(height) role="img"
                aria-label={ "The iterations along " (outer) " and " (inner) } {
                (tiles(picture, &grid))
                text.axis x=(MARGIN) y="14" { "↓ " (outer) tspan dx="24" { "→ " (inner) } }
                @for column in left..=right {
                    text x=(grid.x(column)) y=(MARGIN - 6.0) text-anchor="middle" { (column) }
                }
                @for row in top..=bottom {
                    text x=(MARGIN - 6.0) y=(grid.y(row) + 4.0) text-anchor="end" { (row) }
                }
                @for &[from, to] in &picture.dependences { (arrow(from, to, &grid)) }
                @for &[row, column] in &picture.points {
                    circle cx=(grid.x(column)) cy=(grid.y(row)) r=(POINT_RADIUS) {}
                }
            }
            figcaption { (caption(picture)) }
        }
    }
}

/// Places the centres of cells.
struct Grid {
    top: i64,
    left: i64,
}

impl Grid {
    fn x(&self, column: i64) -> f64 {
        MARGIN + ((column - self.left) as f64 + 0.5) * CELL
    }

    fn y(&self, row: i64) -> f64 {
        MARGIN + ((row - self.top) as f64 + 0.5) * CELL
    }
}

fn drawn_size(tiling: &Tiling) -> u32 {
    if tiling.size <= LARGEST_TRUE_TILE {
        tiling.size.max(1)
    } else {
        SHRUNK_TILE
    }
}

/// For each point, the index of its tile along each tiling.
fn tile_indices(picture: &Picture) -> HashMap<Point, Vec<i128>> {
    let advance = |tiling: &Tiling, point: &Point| -> i128 {
        tiling
            .weights
            .iter()
            .zip(point)
            .map(|(&weight, &at)| i128::from(weight) * i128::from(at))
            .sum()
    };
    let first = |tiling| {
        picture
            .points
            .iter()
            .map(|point| advance(tiling, point))
            .min()
            .unwrap_or_default()
    };
    let starts = picture
        .tiles
        .iter()
        .map(|tiling| (tiling, first(tiling)))
        .collect_vec();
    let indices = |point: &Point| {
        starts
            .iter()
            .map(|&(tiling, start)| {
                (advance(tiling, point) - start) / i128::from(drawn_size(tiling))
            })
            .collect()
    };
    picture
        .points
        .iter()
        .map(|point| (*point, indices(point)))
        .collect()
}

/// Cells in a checkerboard of tiles, with a line wherever two tiles meet.
fn tiles(picture: &Picture, grid: &Grid) -> Markup {
    if picture.tiles.is_empty() {
        return html! {};
    }
    let indices = tile_indices(picture);
    let (mut shades, mut edges) = ([String::new(), String::new()], String::new());
    for &[row, column] in &picture.points {
        let tile = &indices[&[row, column]];
        let (x, y) = (grid.x(column) - CELL / 2.0, grid.y(row) - CELL / 2.0);
        shades[(tile.iter().sum::<i128>() % 2) as usize] +=
            &format!("M{x} {y}h{CELL}v{CELL}h-{CELL}z");
        for (neighbour, direction) in [([row - 1, column], 'h'), ([row, column - 1], 'v')] {
            if indices.get(&neighbour).is_some_and(|other| other != tile) {
                edges += &format!("M{x} {y}{direction}{CELL}");
            }
        }
    }
    html! { path.tile.even d=(shades[0]) {} path.tile.odd d=(shades[1]) {} path.edges d=(edges) {} }
}

/// One that passes other points bends around them.
fn arrow(from: Point, to: Point, grid: &Grid) -> Markup {
    let [(x1, y1), (x2, y2)] = [from, to].map(|[row, column]| (grid.x(column), grid.y(row)));
    let length = (x2 - x1).hypot(y2 - y1);
    if length == 0.0 {
        return html! {};
    }
    let (dx, dy) = ((x2 - x1) / length, (y2 - y1) / length);
    let bend = if length > 1.5 * CELL { CELL / 2.0 } else { 0.0 };
    let (middle_x, middle_y) = ((x1 + x2) / 2.0 + dy * bend, (y1 + y2) / 2.0 - dx * bend);
    let (end_x, end_y) = (
        x2 - dx * (POINT_RADIUS + 2.0),
        y2 - dy * (POINT_RADIUS + 2.0),
    );
    html! { path.dependence d=(format!("M{x1} {y1}Q{middle_x:.1} {middle_y:.1} {end_x:.1} {end_y:.1}")) {} }
}

fn caption(picture: &Picture) -> String {
    let arrows = if picture.dependences.is_empty() {
        "No dependence crosses this plane."
    } else {
        "An arrow leads to an iteration that has to wait."
    };
    let extent = |tiling: &Tiling| {
        let shrunk = if drawn_size(tiling) == tiling.size {
            String::new()
        } else {
            format!(" (drawn as {SHRUNK_TILE})")
        };
        format!(
            "{} along {}{shrunk}",
            tiling.size,
            direction(tiling, &picture.axes)
        )
    };
    let extents = picture.tiles.iter().map(extent).join(" and ");
    let tiles = if extents.is_empty() {
        extents
    } else {
        format!(" A tile spans {extents}.")
    };
    format!("The first iterations. {arrows}{tiles}")
}

/// As in `2t + i`.
fn direction(tiling: &Tiling, axes: &[String; 2]) -> String {
    let term = |(weight, axis): (&i64, &String)| match weight {
        0 => None,
        1 => Some(axis.clone()),
        -1 => Some(format!("-{axis}")),
        _ => Some(format!("{weight}{axis}")),
    };
    tiling
        .weights
        .iter()
        .zip(axes)
        .filter_map(term)
        .join(" + ")
        .replace("+ -", "- ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skewed_tiles_follow_their_weights() {
        let picture = Picture {
            axes: ["t".into(), "i".into()],
            points: vec![[0, 1], [0, 4], [0, 5], [1, 2], [1, 3]],
            dependences: Vec::new(),
            tiles: vec![Tiling {
                weights: [2, 1],
                size: 64,
            }],
        };
        let indices = tile_indices(&picture);
        assert_eq!(
            picture
                .points
                .iter()
                .map(|point| indices[point][0])
                .collect_vec(),
            [0, 0, 1, 0, 1]
        );
        assert!(caption(&picture).ends_with("A tile spans 64 along 2t + i (drawn as 4)."));
    }
}
