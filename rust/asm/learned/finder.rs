//! Starts for a search that has none: a coarse template, scanned over places, scales and angles.
//!
//! The template is a linear classifier on gradient histograms (Dalal and Triggs, 2005). It only has
//! to put the object among its first few candidates; the search and the judge do the rest.

use ndarray::{Array2, Array3};

use super::cell_map::CellMap;
use super::descriptor::{DIRECTIONS, Descriptor, MAX_GRID};
use super::examples::{Example, displaced, evenly};
use super::record::recorded;
use super::ridge::ridge;
use super::scene::View;
use super::scope::{ANGLE_STEP, Block, SCALE_STEP, Scope, surroundings};
use crate::asm::{Frame, Point, corners};
use crate::rng::Rng;
use crate::{Result, Runtime, ensure};

/// The side of the template's cells, as a share of the diagonal.
pub const CELL: f64 = 0.09;
const PENALTY: f64 = 3.0;
/// The most images that are scanned for what fools the template.
const SCANNED: usize = 30;

pub struct Finder {
    pub descriptor: Descriptor,
    /// The centre of the template's first cell, in the model's frame.
    corner: [f64; 2],
    /// `(rows, directions, columns)`
    template: Array3<f32>,
}
recorded!(Finder { descriptor, corner, template });

/// A pose in an example, on the object or not.
type Window<'a> = (&'a Example, Frame);

impl Finder {
    /// Learns from `effort` windows on the object, and twice as many beside it.
    pub fn learn(
        examples: &[Example],
        mean: &[Point],
        effort: usize,
        rng: &mut Rng,
        runtime: &Runtime,
    ) -> Result<Self> {
        let descriptor = Descriptor { floor: 0.01, ..Descriptor::new(CELL, MAX_GRID, 0.6) };
        let [low, high] = corners(mean);
        let cells = |extent: f64| (extent / descriptor.cell + 2.5).round() as usize;
        let (rows, columns) = (cells(high.im - low.im), cells(high.re - low.re));
        let span = Point::new(columns as f64 - 1.0, rows as f64 - 1.0) * descriptor.cell;
        let corner = (low + high - span) / 2.0;
        let template = Array3::zeros((rows, DIRECTIONS, columns));
        let mut finder = Self { descriptor, corner: [corner.re, corner.im], template };

        // First the object against places at random, then also against those that fooled it.
        let on_object = [CELL / 2.0, SCALE_STEP / 2.0, ANGLE_STEP / 2.0];
        let mut windows = Vec::new();
        for limits in [on_object, [0.8, 0.4, 1.0]] {
            for example in evenly(examples, effort) {
                windows.push((example, displaced(example.frame, limits, rng)));
            }
        }
        finder.train(&windows, runtime)?;
        let scanned = examples.len().min(SCANNED);
        let mistakes = runtime.map(evenly(examples, scanned), 1e5, |example| {
            finder.mistakes(example, 1 + effort / scanned, runtime)
        })?;
        windows.extend(mistakes.concat());
        finder.train(&windows, runtime)?;
        Ok(finder)
    }

    fn train(&mut self, windows: &[Window], runtime: &Runtime) -> Result<()> {
        let mut features = Array2::zeros((windows.len(), self.template.len()));
        let work = features.outer_iter_mut().zip(windows);
        let labels = runtime.map(work, 5e3, |(row, &(example, frame))| {
            let map =
                self.cell_map(&View::plain(&example.wide), &Block { frame, rows: 1, columns: 1 });
            row.into_shape_with_order(self.template.dim()).expect("sized").assign(&map.cells());
            Ok([f32::from(alike(&frame, &example.frame))])
        })?;
        let weights = ridge(features, ndarray::aview2(&labels), PENALTY, runtime)?.weights;
        self.template = weights.into_shape_with_order(self.template.dim()).expect("sized");
        Ok(())
    }

    /// The wrong ones among the `count` likeliest places around an example's object.
    fn mistakes<'a>(
        &self,
        example: &'a Example,
        count: usize,
        runtime: &Runtime,
    ) -> Result<Vec<Window<'a>>> {
        let (size, angle) = example.frame.factor.to_polar();
        let centres = surroundings(&[example.frame.origin], size);
        let scope = Scope { centres, sizes: [size; 2], angles: [angle; 2] };
        let found = self.scan(&View::plain(&example.wide), &scope, count, runtime)?;
        let wrong = found.into_iter().filter(|frame| !alike(frame, &example.frame));
        Ok(wrong.map(|frame| (example, frame)).collect())
    }

    pub fn check(&self) -> Result<()> {
        self.descriptor.check()?;
        let (rows, directions, columns) = self.template.dim();
        let sound =
            rows > 0 && directions == DIRECTIONS && columns > 0 && self.descriptor.cell > 0.01;
        ensure!(sound, "the template has no size");
        Ok(())
    }

    /// The `count` likeliest poses that are not alike, best first.
    pub fn scan(
        &self,
        view: &View,
        scope: &Scope,
        count: usize,
        runtime: &Runtime,
    ) -> Result<Vec<Frame>> {
        let blocks = scope.blocks(self.descriptor.cell);
        let cost = ((blocks[0].rows + 10) * (blocks[0].columns + 10)) as f64 * 40.0;
        let peaks = runtime.map(&blocks, cost, |block| Ok(self.peaks(view, scope, block, count)));
        let mut peaks = peaks?.concat();
        peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut best: Vec<Frame> = Vec::new();
        for (_, frame) in peaks {
            if best.len() < count && !best.iter().any(|better| alike(&frame, better)) {
                best.push(frame);
            }
        }
        Ok(best)
    }

    /// The `count` highest local maxima of the score in a block, placed between its cells.
    fn peaks(&self, view: &View, scope: &Scope, block: &Block, count: usize) -> Vec<(f32, Frame)> {
        let (&Block { frame, rows, columns }, cell) = (block, self.descriptor.cell);
        let scores = self.cell_map(view, block).scores(&self.template);
        let row = |y: usize| &scores[y.min(rows - 1) * columns..][..columns];
        let mut peaks = Vec::new();
        for y in 0..rows {
            let (above, here, below) = (row(y.saturating_sub(1)), row(y), row(y + 1));
            for (x, &score) in here.iter().enumerate() {
                let (left, right) = (here[x.saturating_sub(1)], here[(columns - 1).min(x + 1)]);
                if score < left.max(right).max(above[x].max(below[x])) {
                    continue;
                }
                let summit = |before: f32, after: f32| {
                    f64::from(0.5 * (after - before) / (2.0 * score - before - after + 1e-9))
                };
                let between = Point::new(summit(left, right), summit(above[x], below[x]));
                let origin = frame.apply((Point::new(x as f64, y as f64) + between) * cell);
                if scope.allows(origin, cell * frame.scale()) {
                    peaks.push((score, Frame { origin, ..frame }));
                }
            }
        }
        peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
        peaks.truncate(count);
        peaks
    }

    /// The cells that the template covers at the places of a block.
    fn cell_map(&self, view: &View, block: &Block) -> CellMap {
        let (height, _, width) = self.template.dim();
        let origin = block.frame.apply(Point::new(self.corner[0], self.corner[1]));
        let (rows, columns) = (block.rows + height - 1, block.columns + width - 1);
        CellMap::new(&self.descriptor, view, Frame { origin, ..block.frame }, rows, columns)
    }
}

/// Whether a search would take two starts to the same place.
fn alike(a: &Frame, b: &Frame) -> bool {
    let between = b.inverse().after(a);
    between.origin.norm_sqr() < 0.01 && (between.factor - 1.0).norm_sqr() < 0.07
}
