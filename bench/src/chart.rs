//! Draws the speedups of Polly and Lory as bars, on a logarithmic scale.

use itertools::Itertools;
use maud::{Markup, html};

const PANEL_WIDTH: f64 = 440.0;
const NAME_WIDTH: f64 = 185.0;
const TOP: f64 = 64.0;
const ROW_HEIGHT: f64 = 14.0;
/// The scale starts at a half.
const DOUBLING_WIDTH: f64 = 30.0;
const TICKS: [f64; 4] = [1.0, 4.0, 16.0, 64.0];
const LORY: &str = "#d1342b";
const POLLY: &str = "#5b7c99";

pub struct Panel {
    pub title: String,
    pub bars: Vec<Bars>,
}

/// One program's gains over `-O3`.
pub struct Bars {
    pub name: String,
    pub polly: Option<f64>,
    pub lory: f64,
}

pub fn svg(panels: &[Panel], caption: &str) -> String {
    let rows = panels
        .iter()
        .map(|panel| panel.bars.len())
        .max()
        .unwrap_or(0);
    let (width, height) = (
        PANEL_WIDTH * panels.len() as f64,
        TOP + ROW_HEIGHT * rows as f64 + 24.0,
    );
    let chart = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) font-family="sans-serif" font-size="11" {
            rect width="100%" height="100%" fill="white" {}
            text x="10" y="18" font-size="12" {
                tspan fill=(LORY) font-weight="bold" { "Lory" } " and " tspan fill=(POLLY) font-weight="bold" { "Polly" }
                ": " (caption)
            }
            @for (index, shown) in panels.iter().enumerate() {
                g transform={ "translate(" (PANEL_WIDTH * index as f64) ")" } { (panel(shown)) }
            }
        }
    };
    chart.into_string().replace("<g", "\n<g") + "\n"
}

fn position(gain: f64) -> f64 {
    (NAME_WIDTH + DOUBLING_WIDTH * (gain.log2() + 1.0).max(0.0)).round()
}

fn panel(Panel { title, bars }: &Panel) -> Markup {
    let bottom = TOP + ROW_HEIGHT * bars.len() as f64;
    html! {
        text x=(position(1.0)) y=(TOP - 18.0) font-size="12" font-weight="bold" { (title) }
        @for tick in TICKS {
            line x1=(position(tick)) x2=(position(tick)) y1=(TOP - 6.0) y2=(bottom) stroke="#ddd" {}
            text x=(position(tick)) y=(bottom + 14.0) text-anchor="middle" fill="#555" { (tick) "x" }
        }
        @for (row, gains) in bars.iter().sorted_by(|a, b| b.lory.total_cmp(&a.lory)).enumerate() {
            @let label_at = position(gains.lory.max(gains.polly.unwrap_or(1.0)).max(1.0)) + 4.0;
            g transform={ "translate(0 " (TOP + ROW_HEIGHT * row as f64) ")" } {
                text x=(NAME_WIDTH) y="8" text-anchor="end" { (gains.name) }
                (bar(gains.lory, 0.0, 6.0, LORY))
                @if let Some(polly) = gains.polly { (bar(polly, 6.0, 4.0, POLLY)) }
                text x=(label_at) y="8" fill=(LORY) { (format!("{:.1}", gains.lory)) }
            }
        }
    }
}

/// It grows from 1x, to the left for a loss.
fn bar(gain: f64, y: f64, height: f64, colour: &str) -> Markup {
    let (from, to) = (position(gain.min(1.0)), position(gain.max(1.0)));
    html! { rect x=(from) y=(y) width=((to - from).max(1.0)) height=(height) fill=(colour) {} }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gains_grow_to_the_right_and_losses_to_the_left() {
        let bars = vec![Bars {
            name: "a<b".into(),
            polly: Some(0.5),
            lory: 4.0,
        }];
        let chart = svg(
            &[Panel {
                title: "kernels".into(),
                bars,
            }],
            "",
        );
        assert!(
            chart.contains(r#"<rect x="215" y="0" width="60""#),
            "{chart}"
        );
        assert!(
            chart.contains(r#"<rect x="185" y="6" width="30""#),
            "{chart}"
        );
        assert!(chart.contains("a&lt;b"));
    }
}
