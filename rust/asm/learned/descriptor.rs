//! What the image looks like around a point: histograms of gradient directions on a grid of cells.

use fearless_simd::f32x16;

use super::record::recorded;
use super::scene::{Clutter, Site, View};
use crate::asm::{Frame, Point};
use crate::image::{LANES, Lanes, Sampler};
use crate::simd::*;
use crate::{Result, dispatch, ensure};

pub const DIRECTIONS: usize = 8;
/// Samples along the side of a cell.
pub const PITCH: usize = 3;
pub const MAX_GRID: usize = 4;
/// A cell reaches one sample into its neighbours, and a gradient takes one more.
const MARGIN: usize = 2;
const MAX_SIDE: usize = PITCH * MAX_GRID + 2 * MARGIN;

/// One row of samples in each of 16 patches.
type Row<S> = [f32x16<S>; MAX_SIDE];

#[derive(Clone, Copy)]
pub struct Descriptor {
    /// The side of a cell, as a share of the shape's diagonal.
    pub cell: f64,
    /// Cells along each side.
    pub grid: usize,
    /// The gradient below which a patch counts as flat, relative to the contrast around the shape.
    pub floor: f64,
    /// The share of each direction that is added to its opposite. With it, what is learned of
    /// a dark edge on light carries over to a light edge on dark.
    pub mix: f64,
}
recorded!(Descriptor { cell, grid, floor, mix });

impl Descriptor {
    pub fn new(cell: f64, grid: usize, mix: f64) -> Self {
        Self { cell, grid, floor: 0.003, mix }
    }

    /// With cells wide enough to hold a few pixels, whose side is `pixel` of the diagonal.
    pub fn no_finer_than(self, pixel: f64) -> Self {
        Self { cell: self.cell.max(2.5 * pixel).min(0.2), ..self }
    }

    pub fn check(&self) -> Result<()> {
        let sound = (1..=MAX_GRID).contains(&self.grid) && self.cell > 1e-4 && self.floor > 0.0;
        ensure!(sound, "a descriptor has no size");
        Ok(())
    }

    /// The numbers that describe one point.
    pub fn len(&self) -> usize {
        self.grid * self.grid * DIRECTIONS
    }

    /// The distance between samples, as a share of the shape's diagonal.
    pub fn step(&self) -> f64 {
        self.cell / PITCH as f64
    }

    /// The descriptors of points of the model's frame, as `(groups of 16 points, len)` lanes, and
    /// whether each point lies on the image.
    pub fn describe(&self, view: &View, frame: Frame, points: &[Point]) -> (Vec<Lanes>, Vec<bool>) {
        let (mut values, inside) = self.histograms(view, frame, points);
        dispatch!(simd => for group in values.chunks_exact_mut(self.len()) {
            self.normalise(simd, group);
        });
        (values, inside)
    }

    /// As [`Self::describe`], but the plain mean gradients. Their order is row of cells, column of
    /// cells, direction.
    pub fn histograms(
        &self,
        view: &View,
        frame: Frame,
        points: &[Point],
    ) -> (Vec<Lanes>, Vec<bool>) {
        let sites = |view: &View, frame: Frame| -> Vec<Site> {
            points
                .iter()
                .map(|&point| view.site(frame.apply(point), frame.factor * self.step()))
                .collect()
        };
        let own = sites(view, frame);
        let mut values = vec![[0.0; LANES]; points.len().div_ceil(LANES) * self.len()];
        dispatch!(simd => {
            let mut sampler = Sampler::new(simd, view.pyramid.layer(frame.scale() * self.step()));
            let mut clutter = view.clutter.map(|Clutter { pyramid, to_own, strength }| {
                let frame = to_own.after(&frame);
                let layer = pyramid.layer(frame.scale() * self.step());
                (Box::new(Sampler::new(simd, layer)), sites(&View::plain(pyramid), frame), *strength)
            });
            let mut patch = [[f32x16::splat(simd, 0.0); MAX_SIDE]; MAX_SIDE];
            for (group, out) in values.chunks_exact_mut(self.len()).enumerate() {
                self.sample(&mut sampler, &own[group * LANES..], &mut patch);
                if let Some((sampler, sites, strength)) = &mut clutter {
                    let mut other = patch;
                    self.sample(sampler, &sites[group * LANES..], &mut other);
                    for (value, other) in patch.as_flattened_mut().iter_mut().zip(other.as_flattened()) {
                        *value = other.mul_add(*strength, *value);
                    }
                }
                self.pool(simd, &patch[..self.side()], out);
            }
        });
        (values, own.iter().map(|site| view.pyramid.covers(site.centre)).collect())
    }

    /// Samples along the side of a patch.
    fn side(&self) -> usize {
        PITCH * self.grid + 2 * MARGIN
    }

    /// The patches around the first 16 sites.
    #[inline(always)]
    fn sample<S: Simd>(&self, sampler: &mut Sampler<S>, sites: &[Site], patch: &mut [Row<S>]) {
        let middle = (self.side() - 1) as f64 / 2.0;
        let corners = sites.iter().map(|site| site.centre - (site.right + site.down) * middle);
        let mut start = sampler.positions(corners);
        let right = sampler.moves(sites.iter().map(|site| site.right));
        let down = sampler.moves(sites.iter().map(|site| site.down));
        for row in &mut patch[..self.side()] {
            sampler.line(start, right, sites.len(), &mut row[..self.side()]);
            start = [start[0] + down[0], start[1] + down[1]];
        }
    }

    /// Adds each cell's gradients under the weights `[1, 2, 3, 2, 1] / 9` in x and in y.
    #[inline(always)]
    fn pool<S: Simd>(&self, simd: S, patch: &[Row<S>], out: &mut [Lanes]) {
        const TAPS: [f32; 5] = [1.0 / 81.0, 2.0 / 81.0, 3.0 / 81.0, 2.0 / 81.0, 1.0 / 81.0];
        let cells = out.as_chunks_mut::<DIRECTIONS>().0;
        for y in 0..patch.len() - 2 {
            let rows = patch[y..].first_chunk().expect("three rows");
            // Neighbouring cells share two samples.
            let (mut first, mut second) = (votes(rows, 0), votes(rows, 1));
            for column in 0..self.grid {
                let mut sums = votes(rows, PITCH * column + 2);
                for i in 0..DIRECTIONS {
                    sums[i] = sums[i].mul_add(3.0, second[i].mul_add(2.0, first[i]));
                }
                (first, second) =
                    (votes(rows, PITCH * column + 3), votes(rows, PITCH * column + 4));
                for i in 0..DIRECTIONS {
                    sums[i] = first[i].mul_add(2.0, sums[i] + second[i]);
                }
                for row in y.saturating_sub(2) / PITCH..self.grid.min(y / PITCH + 1) {
                    let cell = &mut cells[row * self.grid + column];
                    for (total, sum) in cell.iter_mut().zip(sums) {
                        let before = f32x16::load_array_ref(simd, total);
                        sum.mul_add(TAPS[y - PITCH * row], before).store_array(total);
                    }
                }
            }
        }
    }

    /// Mixes the values of directions with those of their opposites.
    #[inline(always)]
    pub fn blend(&self, forth: &mut [f32], back: &mut [f32]) {
        let mix = self.mix as f32;
        for (a, b) in forth.iter_mut().zip(back) {
            (*a, *b) = (*a + mix * *b, *b + mix * *a);
        }
    }

    /// The square root of the shares, which keeps one strong edge from drowning the rest.
    #[inline(always)]
    fn normalise<S: Simd>(&self, simd: S, values: &mut [Lanes]) {
        let mut total = f32x16::splat(simd, self.floor as f32 * values.len() as f32);
        for value in values.iter() {
            total += f32x16::load_array_ref(simd, value);
        }
        let share = total.recip();
        for value in values.iter_mut() {
            (f32x16::load_array_ref(simd, value) * share).sqrt().store_array(value);
        }
        for cell in values.chunks_exact_mut(DIRECTIONS) {
            let (forth, back) = cell.split_at_mut(DIRECTIONS / 2);
            self.blend(forth.as_flattened_mut(), back.as_flattened_mut());
        }
    }
}

/// The slopes of sample `x + 1` of the middle row in eight directions, less 0.6 of the gradient's
/// length and cut at zero. That leaves the two or three nearest directions, with no arctangent.
#[inline(always)]
fn votes<S: Simd>(rows: &[Row<S>; 3], x: usize) -> [f32x16<S>; DIRECTIONS] {
    let (dx, dy) = (rows[1][x + 2] - rows[1][x], rows[2][x + 1] - rows[0][x + 1]);
    let floor = dx.mul_add(dx, dy * dy).sqrt() * -0.6;
    let (rising, falling) = (dx + dy, dx - dy);
    let half = std::f32::consts::FRAC_1_SQRT_2;
    [
        (floor + dx).max(0.0),
        rising.mul_add(half, floor).max(0.0),
        (floor + dy).max(0.0),
        falling.mul_add(-half, floor).max(0.0),
        (floor - dx).max(0.0),
        rising.mul_add(-half, floor).max(0.0),
        (floor - dy).max(0.0),
        falling.mul_add(half, floor).max(0.0),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Runtime;
    use crate::image::{BRIGHTNESS, Image, Pyramid};
    use crate::rng::Rng;
    use ndarray::Array3;

    #[test]
    fn histograms_equal_their_definition() {
        let mut rng = Rng::new(0);
        let pixels = Array3::from_shape_simple_fn((40, 40, 1), || rng.uniform());
        let (image, corners) = (Image::F64(pixels.view()), [Point::ZERO, Point::new(40.0, 40.0)]);
        let gain = image.levels(&image.whole()).unwrap().gain;
        let pyramid = Pyramid::new(&image, BRIGHTNESS, corners, [1.0; 2], &Runtime::serial())
            .unwrap()
            .unwrap();
        let frame = Frame { factor: Point::new(24.0, 9.0), origin: Point::new(20.0, 19.0) };
        let points: Vec<_> = (0..18).map(|k| Point::cis(k.into()) * 0.2).collect();
        let descriptor = Descriptor::new(0.1, 3, 0.0);

        let expected = |point: Point, entry: usize| {
            let (cell, direction) = (entry / DIRECTIONS, entry % DIRECTIONS);
            let level = |at: Point| {
                gain * image.sample(frame.apply(point + at * descriptor.step())).unwrap()
            };
            let vote = |(x, y): (i32, i32)| {
                let at = Point::new(
                    (cell % 3 * 3) as f64 + f64::from(x - 3),
                    (cell / 3 * 3) as f64 + f64::from(y - 3),
                );
                let [dx, dy] =
                    [Point::ONE, Point::I].map(|step| level(at + step) - level(at - step));
                let along = Point::new(dx, dy)
                    * Point::cis(direction as f64 * -std::f64::consts::FRAC_PI_4);
                (along.re - 0.6 * along.norm()).max(0.0) * f64::from((3 - x.abs()) * (3 - y.abs()))
                    / 81.0
            };
            (-2..=2).flat_map(|x| (-2..=2).map(move |y| (x, y))).map(vote).sum::<f64>()
        };
        at_every_level(|| {
            let (values, _) = descriptor.histograms(&View::plain(&pyramid), frame, &points);
            for (k, entry) in
                [0, 7, 17].into_iter().flat_map(|k| (0..72).map(move |entry| (k, entry)))
            {
                let found = f64::from(values[k / LANES * 72 + entry][k % LANES]);
                assert!((found - expected(points[k], entry)).abs() < 1e-4);
            }
        });
    }
}
