//! A region of an image in grey, at ever coarser steps, free of the image's type and range.

use fearless_simd::f32x16;

use super::view::merge;
use super::{Image, LANES, Levels, Mix, Point, Region};
use crate::simd::*;
use crate::{Result, Runtime, dispatch, ensure};

/// Pixels are indexed with 32 bits.
const MAX_PIXELS: usize = 1 << 30;
/// Rows of a layer that are made between two looks for Ctrl-C.
const BAND: usize = 64;
/// Samples may lie this many of a layer's steps apart. A softer layer loses more by its blur than
/// it gains by less aliasing, since every user of the samples pools them.
const MAX_STRIDE: f64 = 2.5;

/// A grid of at least 2 x 2 values, `step` image pixels apart.
pub struct Layer {
    /// By rows, and then one vector's length of spare values.
    pub(super) pixels: Vec<f32>,
    pub(super) width: usize,
    pub(super) height: usize,
    /// Where the first value lies in the image.
    pub(super) origin: Point,
    pub(super) step: f64,
}

/// Layers whose steps double. Their values have a mean deviation of about 1.
pub struct Pyramid {
    layers: Vec<Layer>,
    /// The outer corners of the region's pixels.
    corners: [Point; 2],
}

impl Pyramid {
    /// The layers of the part of `image` between two `corners` that serve samples `steps[0]` to
    /// `steps[1]` pixels apart. Gives `None` if that part is blank or lies outside the image.
    pub fn new(
        image: &Image,
        mix: Mix,
        corners: [Point; 2],
        steps: [f64; 2],
        runtime: &Runtime,
    ) -> Result<Option<Self>> {
        let (width, height) = (image.width(), image.height());
        ensure!(
            width.saturating_mul(height) <= MAX_PIXELS,
            "image has {height} x {width} pixels; crop or shrink it to at most {MAX_PIXELS}"
        );
        let [low, high] = corners;
        let span = |low: f64, high: f64, end: usize| low as usize..end.min((high + 2.0) as usize);
        let region =
            Region { columns: span(low.re, high.re, width), rows: span(low.im, high.im, height) };
        let side = region.columns.len().min(region.rows.len());
        let Some(levels) = image.robust_levels(&region, mix).filter(|_| side >= 2) else {
            return Ok(None);
        };
        let factor = ((steps[0] + 0.7) as usize).clamp(1, side / 2);

        let mut layers = vec![Layer::reduced(image, mix, &region, levels, factor, runtime)?];
        while let Some(last) = layers.last().filter(|last| last.is_too_fine(steps[1])) {
            layers.push(dispatch!(simd => last.halved(simd)));
        }
        // Every pixel has a share in the coarsest layer.
        let coarsest = &layers[layers.len() - 1].pixels;
        ensure!(
            coarsest.iter().fold(true, |tame, value| tame & (value.abs() < 1e12)),
            "image holds NaN, infinity or a value far beyond its others; give finite pixels"
        );
        let corner = |x: usize, y: usize| Point::new(x as f64 - 0.5, y as f64 - 0.5);
        let Region { columns, rows } = region;
        let corners = [corner(columns.start, rows.start), corner(columns.end, rows.end)];
        Ok(Some(Self { layers, corners }))
    }

    /// The layer that is smoothed best for samples `step` pixels apart.
    pub fn layer(&self, step: f64) -> &Layer {
        let coarsest = &self.layers[self.layers.len() - 1];
        self.layers.iter().find(|layer| !layer.is_too_fine(step)).unwrap_or(coarsest)
    }

    /// Whether a point lies on a pixel of the region.
    #[inline]
    pub fn covers(&self, at: Point) -> bool {
        let [low, high] = self.corners;
        (low.re..=high.re).contains(&at.re) && (low.im..=high.im).contains(&at.im)
    }
}

impl Layer {
    fn is_too_fine(&self, step: f64) -> bool {
        self.step * MAX_STRIDE < step && self.width.min(self.height) > 2
    }

    /// The means of squares of `factor` x `factor` pixels.
    fn reduced(
        image: &Image,
        mix: Mix,
        region: &Region,
        levels: Levels,
        factor: usize,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (width, height) = (region.columns.len() / factor, region.rows.len() / factor);
        let (left, top) = (region.columns.start, region.rows.start);
        let levels = Levels { gain: levels.gain / (factor * factor) as f64, ..levels };
        let mut pixels = vec![0.0; width * height + LANES];
        for (band, out) in pixels[..width * height].chunks_mut(BAND * width).enumerate() {
            runtime.check()?;
            let first = top + band * BAND * factor;
            let part = Region {
                columns: left..left + width * factor,
                rows: first..first + out.len() / width * factor,
            };
            if !image.sum_squares(&part, factor, levels, out) {
                dispatch!(_ => sum_any_squares(image, mix, &part, factor, levels, out));
            }
        }
        let middle = (factor - 1) as f64 / 2.0;
        let origin = Point::new(left as f64 + middle, top as f64 + middle);
        Ok(Self { pixels, width, height, origin, step: factor as f64 })
    }

    /// Half the size, through the filter `[1, 3, 3, 1] / 8` with the border repeated.
    #[inline(always)]
    fn halved<S: Simd>(&self, simd: S) -> Self {
        let (width, height) = (self.width.div_ceil(2), self.height.div_ceil(2));
        // Whole vectors run past the end of a row, into the next one or into the spare values.
        let mut pixels = vec![0.0; width * height + LANES];
        let mut padded = vec![0.0; 2 * width + 3 * LANES];
        for y in 0..height {
            let [a, b, c, d] = [0, 1, 2, 3].map(|tap| {
                &self.pixels[(2 * y + tap).saturating_sub(1).min(self.height - 1) * self.width..]
            });
            for x in (0..self.width).step_by(LANES) {
                let sum = (load(simd, b, x) + load(simd, c, x))
                    .mul_add(3.0, load(simd, a, x) + load(simd, d, x));
                sum.store_slice(&mut padded[1 + x..][..LANES]);
            }
            let last = padded[self.width];
            (padded[0], padded[self.width + 1], padded[self.width + 2]) = (padded[1], last, last);
            for x in (0..width).step_by(LANES) {
                let (a, b) =
                    load(simd, &padded, 2 * x).deinterleave(load(simd, &padded, 2 * x + LANES));
                let (c, d) = load(simd, &padded, 2 * x + 2).deinterleave(load(
                    simd,
                    &padded,
                    2 * x + 2 + LANES,
                ));
                let mean = (b + c).mul_add(3.0, a + d) * (1.0 / 64.0);
                mean.store_slice(&mut pixels[y * width + x..][..LANES]);
            }
        }
        let origin = self.origin + Point::new(0.5, 0.5) * self.step;
        Self { pixels, width, height, origin, step: 2.0 * self.step }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], start: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &values[start..][..LANES])
}

/// [`Image::sum_squares`] for every layout: first down the columns, then the colours, then along.
#[inline(always)]
fn sum_any_squares(
    image: &Image,
    mut mix: Mix,
    region: &Region,
    factor: usize,
    levels: Levels,
    out: &mut [f32],
) {
    if image.has_reversed_colours() {
        mix.reverse();
    }
    let mix = mix.map(|weight| weight as f32);
    let mixed = |[a, b, c]: [f32; 3]| mix[0] * a + mix[1] * b + mix[2] * c;
    let mut sums = vec![0.0; region.columns.len() * image.channels()];
    let mut grey = vec![0.0; region.columns.len()];
    for (top, out) in
        region.rows.clone().step_by(factor).zip(out.chunks_exact_mut(grey.len() / factor))
    {
        image.sum_rows(top..top + factor, &region.columns, levels, &mut sums);
        match image.channels() {
            1 => std::mem::swap(&mut grey, &mut sums),
            2 => merge(&mut grey, &sums, |[value, _]| value),
            3 => merge(&mut grey, &sums, mixed),
            _ => merge(&mut grey, &sums, |[a, b, c, _]| mixed([a, b, c])),
        }
        match factor {
            1 => out.copy_from_slice(&grey),
            2 => merge(out, &grey, |[a, b]| a + b),
            3 => merge(out, &grey, |[a, b, c]| a + b + c),
            4 => merge(out, &grey, |[a, b, c, d]| a + b + c + d),
            5 => merge(out, &grey, |[a, b, c, d, e]| a + b + c + d + e),
            6 => merge(out, &grey, |[a, b, c, d, e, f]| a + b + c + d + e + f),
            _ => out
                .iter_mut()
                .zip(grey.chunks_exact(factor))
                .for_each(|(out, run)| *out = run.iter().sum()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::{BRIGHTNESS, Sampler};
    use ndarray::Array3;

    #[test]
    fn every_layer_of_a_ramp_has_its_values_in_the_right_place() {
        let ramp = Array3::from_shape_fn((90, 101, 3), |(y, x, _)| (x + 2 * y) as u16);
        let (image, corners) =
            (Image::U16(ramp.view()), [Point::new(3.0, 5.0), Point::new(200.0, 200.0)]);
        at_every_level(|| {
            let sample = |finest, step| {
                let pyramid =
                    Pyramid::new(&image, BRIGHTNESS, corners, [finest, 8.0], &Runtime::serial());
                let pyramid = pyramid.unwrap().unwrap();
                dispatch!(simd => {
                    let mut sampler = Sampler::new(simd, pyramid.layer(step));
                    let start = sampler.positions([Point::new(40.3, 44.6); LANES].into_iter());
                    let mut value = [start[0]];
                    sampler.line(start, start, LANES, &mut value);
                    value[0][5]
                })
            };
            for (finest, step) in [(1.0, 2.0), (1.0, 8.0), (2.0, 4.0), (3.0, 3.0), (5.0, 5.0)] {
                assert!((sample(finest, step) - sample(1.0, 1.0)).abs() < 1e-5);
            }
        });
    }
}
