//! Starts for a search that has none: a coarse template, scanned over places, scales and angles.
//!
//! The template is a linear classifier on gradient histograms (Dalal and Triggs, 2005). It only has
//! to put the object among its first few candidates; the search and the judge do the rest.

use std::f64::consts::TAU;

use ndarray::{Array2, Array3};

use super::cell_map::CellMap;
use super::descriptor::{DIRECTIONS, Descriptor, MAX_GRID};
use super::examples::{Example, displaced};
use super::record::recorded;
use super::ridge::ridge;
use super::scene::View;
use crate::asm::{Frame, Point, corners};
use crate::rng::Rng;
use crate::{Result, Runtime, ensure};

/// The side of the template's cells, as a share of the diagonal.
pub const CELL: f64 = 0.09;
/// The widest gaps between the scales (as a logarithm) and the angles tried. Half of each is well
/// within what the searches make up for.
const SCALE_STEP: f64 = 0.2;
const ANGLE_STEP: f64 = 0.35;
/// Places along the side of a block that is scanned at once, which bounds the memory.
const BLOCK: usize = 192;

pub struct Finder {
    pub descriptor: Descriptor,
    /// The centre of the template's first cell, in the model's frame.
    corner: [f64; 2],
    /// `(rows, directions, columns)`
    template: Array3<f32>,
}
recorded!(Finder { descriptor, corner, template });

/// The poses to scan, as ranges `[low, high]`.
#[derive(Clone, Copy, PartialEq)]
pub struct Scope {
    /// The least and the greatest corner of where the shape's centre may lie.
    pub centres: [Point; 2],
    /// Of the shape's diagonal, in pixels.
    pub sizes: [f64; 2],
    pub angles: [f64; 2],
}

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
        let corner = (low + high
            - Point::new(columns as f64 - 1.0, rows as f64 - 1.0) * descriptor.cell)
            / 2.0;
        let template = Array3::zeros((rows, DIRECTIONS, columns));
        let mut finder = Self { descriptor, corner: [corner.re, corner.im], template };

        // First the object against places at random, then also against those that fooled the template.
        let each =
            |count: usize| (0..count).map(move |index| &examples[index * examples.len() / count]);
        let near = [descriptor.cell / 2.0, SCALE_STEP / 2.0, ANGLE_STEP / 2.0];
        let mut windows: Vec<_> =
            each(effort).map(|example| (example, displaced(example.frame, near, rng))).collect();
        windows.extend(
            each(effort).map(|example| (example, displaced(example.frame, [0.8, 0.4, 1.0], rng))),
        );
        let (mut features, mut labels) = (Vec::new(), Vec::new());
        for round in 0..2 {
            if round > 0 {
                let scanned = examples.len().min(30);
                let mistakes = runtime.map(each(scanned).collect::<Vec<_>>(), 1e5, |example| {
                    let reach = Point::new(1.0, 1.0) * example.frame.scale();
                    let ((size, angle), centre) =
                        (example.frame.factor.to_polar(), example.frame.origin);
                    let scope = Scope {
                        centres: [centre - reach, centre + reach],
                        sizes: [size; 2],
                        angles: [angle; 2],
                    };
                    let found = finder.scan(
                        &View::plain(&example.wide),
                        &scope,
                        1 + effort / scanned,
                        runtime,
                    )?;
                    Ok(found
                        .into_iter()
                        .filter(|frame| !alike(frame, &example.frame))
                        .map(move |frame| (example, frame)))
                })?;
                windows = mistakes.into_iter().flatten().collect();
            }
            labels.extend(
                windows.iter().map(|(example, frame)| [f32::from(alike(frame, &example.frame))]),
            );
            let cells = runtime.map(&windows, 5e3, |(example, frame)| {
                let view = View::plain(&example.wide);
                let map = CellMap::new(&descriptor, &view, finder.at_corner(*frame), rows, columns);
                Ok(map.cells().as_standard_layout().into_owned().into_raw_vec_and_offset().0)
            })?;
            features.extend(cells.into_iter().flatten());
            let table =
                Array2::from_shape_vec((labels.len(), finder.template.len()), features.clone());
            let map = ridge(table.expect("sized"), ndarray::aview2(&labels), 3.0, runtime)?;
            finder.template =
                map.weights.to_shape(finder.template.dim()).expect("sized").into_owned();
        }
        Ok(finder)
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
        let [low, high] = scope.centres;
        let box_corners = [low, Point::new(low.re, high.im), Point::new(high.re, low.im), high];
        let [first_angle, last_angle] = scope.angles;
        let angles = ticks([first_angle, last_angle.min(first_angle + TAU)], ANGLE_STEP);
        let mut blocks = Vec::new();
        for size in ticks(scope.sizes.map(f64::ln), SCALE_STEP) {
            for angle in angles.clone() {
                let factor = Point::new(size, angle).exp();
                let stride = factor * self.descriptor.cell;
                let [least, most] = corners(&box_corners.map(|corner| corner / stride));
                let [across, down] =
                    [most.re - least.re, most.im - least.im].map(|span| span.round() as usize + 1);
                let first =
                    (least + most - Point::new(across as f64 - 1.0, down as f64 - 1.0)) / 2.0;
                for (x, y) in (0..down)
                    .step_by(BLOCK)
                    .flat_map(|y| (0..across).step_by(BLOCK).map(move |x| (x, y)))
                {
                    let origin = (first + Point::new(x as f64, y as f64)) * stride;
                    blocks.push((
                        Frame { factor, origin },
                        BLOCK.min(down - y),
                        BLOCK.min(across - x),
                    ));
                }
            }
        }
        let cost = blocks
            .first()
            .map_or(0.0, |(_, down, across)| ((down + 10) * (across + 10)) as f64 * 40.0);
        let peaks = runtime.map(blocks, cost, |(frame, down, across)| {
            Ok(self.peaks(view, scope, frame, down, across, count))
        })?;
        let mut peaks: Vec<_> = peaks.into_iter().flatten().collect();
        peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut best: Vec<Frame> = Vec::new();
        for (_, frame) in peaks {
            if best.len() < count && !best.iter().any(|better| alike(&frame, better)) {
                best.push(frame);
            }
        }
        Ok(best)
    }

    /// The highest local maxima in a block of places, the first of which is `frame`.
    fn peaks(
        &self,
        view: &View,
        scope: &Scope,
        frame: Frame,
        down: usize,
        across: usize,
        count: usize,
    ) -> Vec<(f32, Frame)> {
        let (rows, _, columns) = self.template.dim();
        let map = CellMap::new(
            &self.descriptor,
            view,
            self.at_corner(frame),
            down + rows - 1,
            across + columns - 1,
        );
        let scores = map.scores(&self.template);
        let [low, high] = scope.centres;
        let slack = self.descriptor.cell * frame.scale();
        let mut peaks = Vec::new();
        for (y, row) in scores.chunks_exact(across).enumerate() {
            let [above, below] = [y.saturating_sub(1), (down - 1).min(y + 1)]
                .map(|y| &scores[y * across..][..across]);
            for (x, &score) in row.iter().enumerate() {
                let (left, right) = (row[x.saturating_sub(1)], row[(across - 1).min(x + 1)]);
                if score < left.max(right).max(above[x].max(below[x])) {
                    continue;
                }
                let summit = |before: f32, after: f32| {
                    f64::from(0.5 * (after - before) / (2.0 * score - before - after + 1e-9))
                };
                let place = Point::new(
                    x as f64 + summit(left, right),
                    y as f64 + summit(above[x], below[x]),
                );
                let origin = frame.apply(place * self.descriptor.cell);
                if (low.re - slack..=high.re + slack).contains(&origin.re)
                    && (low.im - slack..=high.im + slack).contains(&origin.im)
                {
                    peaks.push((score, Frame { origin, ..frame }));
                }
            }
        }
        peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
        peaks.truncate(count);
        peaks
    }

    fn at_corner(&self, frame: Frame) -> Frame {
        Frame { origin: frame.apply(Point::new(self.corner[0], self.corner[1])), ..frame }
    }
}

/// Whether a search would take two starts to the same place.
fn alike(a: &Frame, b: &Frame) -> bool {
    let between = b.inverse().after(a);
    between.origin.norm_sqr() < 0.01 && (between.factor - 1.0).norm_sqr() < 0.07
}

/// The middles of the fewest equal parts of a range that are at most `step` long.
fn ticks([low, high]: [f64; 2], step: f64) -> impl Iterator<Item = f64> + Clone {
    let count = (((high - low) / step).ceil() as usize).max(1);
    (0..count).map(move |part| low + (high - low) * (part as f64 + 0.5) / count as f64)
}
