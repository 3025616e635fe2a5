//! A range of poses, and the grids that cover it.

use std::f64::consts::{PI, TAU};

use crate::asm::{Frame, Point, corners};

/// The widest gaps between the scales (as a logarithm) and the angles tried. Half of each is well
/// within what the searches make up for.
pub const SCALE_STEP: f64 = 0.2;
pub const ANGLE_STEP: f64 = 0.35;
/// Places along the side of a block, which bounds the memory of a scan.
const BLOCK: usize = 192;

/// Poses, as ranges `[low, high]`.
#[derive(Clone, Copy)]
pub struct Scope {
    /// The least and the greatest corner of where the shape's centre may lie.
    pub centres: [Point; 2],
    /// Of the shape's diagonal, in pixels.
    pub sizes: [f64; 2],
    pub angles: [f64; 2],
}

/// A grid of places at one scale and angle, along the shape's own axes.
pub struct Block {
    /// The pose of the first place.
    pub frame: Frame,
    pub rows: usize,
    pub columns: usize,
}

impl Scope {
    /// Blocks that cover the scope with places `cell` of the diagonal apart.
    pub fn blocks(&self, cell: f64) -> Vec<Block> {
        let [low, high] = self.centres;
        let outline = [low, Point::new(low.re, high.im), Point::new(high.re, low.im), high];
        let angles = if self.angles[1] - self.angles[0] < TAU { self.angles } else { [-PI, PI] };
        let sizes = ticks(self.sizes.map(f64::ln), SCALE_STEP);
        let factors = sizes.flat_map(|size| {
            ticks(angles, ANGLE_STEP).map(move |angle| Point::new(size, angle).exp())
        });
        let mut blocks = Vec::new();
        for factor in factors {
            let stride = factor * cell;
            let [least, most] = corners(&outline.map(|corner| corner / stride));
            let span = Point::new((most.re - least.re).round(), (most.im - least.im).round());
            let (rows, columns) = (span.im as usize + 1, span.re as usize + 1);
            let first = (least + most - span) / 2.0;
            for y in (0..rows).step_by(BLOCK) {
                blocks.extend((0..columns).step_by(BLOCK).map(|x| Block {
                    frame: Frame {
                        factor,
                        origin: (first + Point::new(x as f64, y as f64)) * stride,
                    },
                    rows: BLOCK.min(rows - y),
                    columns: BLOCK.min(columns - x),
                }));
            }
        }
        blocks
    }

    /// Whether a centre lies in the scope, or within `slack` pixels of it.
    pub fn allows(&self, centre: Point, slack: f64) -> bool {
        let [low, high] = surroundings(&self.centres, slack);
        (low.re..=high.re).contains(&centre.re) && (low.im..=high.im).contains(&centre.im)
    }
}

/// The corners of the points' bounding box, widened by `margin` on every side.
pub fn surroundings(points: &[Point], margin: f64) -> [Point; 2] {
    let [low, high] = corners(points);
    [low - Point::new(margin, margin), high + Point::new(margin, margin)]
}

/// The middles of the fewest equal parts of a range that are at most `step` long.
fn ticks([low, high]: [f64; 2], step: f64) -> impl Iterator<Item = f64> {
    let count = (((high - low) / step).ceil() as usize).max(1);
    (0..count).map(move |part| low + (high - low) * (part as f64 + 0.5) / count as f64)
}
