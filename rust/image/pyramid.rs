//! A region of an image in grey, at ever coarser steps, free of the image's type and range.

use super::view::brightness;
use super::{Image, Levels, Point, Region};
use crate::{Result, Runtime, dispatch, ensure};

/// Pixels are indexed with 32 bits.
const MAX_PIXELS: usize = 1 << 30;

/// A grid of at least 2 x 2 values, `step` image pixels apart.
pub struct Layer {
    pub(super) pixels: Vec<f32>,
    pub(super) width: usize,
    pub(super) height: usize,
    /// Where the first value lies in the image.
    pub(super) origin: Point,
    pub(super) step: f64,
}

/// Layers whose steps double. Their values have mean 0 and a mean deviation of about 1.
pub struct Pyramid {
    layers: Vec<Layer>,
    region: Region,
}

impl Pyramid {
    /// The layers of the part of `image` between two `corners` that serve samples `steps[0]` to
    /// `steps[1]` pixels apart. Gives `None` if that part is blank or lies outside the image.
    pub fn new(
        image: &Image,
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
        let Some(levels) = image.levels(&region).filter(|_| side >= 2) else { return Ok(None) };
        let factor = ((steps[0] + 0.7) as usize).clamp(1, side / 2);

        let mut layers =
            vec![dispatch!(_ => Layer::reduced(image, &region, levels, factor, runtime))?];
        while let Some(last) = layers.last().filter(|last| last.is_too_fine(steps[1])) {
            layers.push(dispatch!(_ => last.halved()));
        }
        // Every pixel has a share in the coarsest layer.
        let coarsest = &layers[layers.len() - 1].pixels;
        ensure!(
            coarsest.iter().fold(true, |tame, value| tame & (value.abs() < 1e12)),
            "image holds NaN, infinity or a value far beyond its others; give finite pixels"
        );
        Ok(Some(Self { layers, region }))
    }

    /// The layer that is smoothed best for samples `step` pixels apart.
    pub fn layer(&self, step: f64) -> &Layer {
        let coarsest = &self.layers[self.layers.len() - 1];
        self.layers.iter().find(|layer| !layer.is_too_fine(step)).unwrap_or(coarsest)
    }

    /// Whether a point lies on a pixel of the region.
    pub fn covers(&self, at: Point) -> bool {
        let within = |value: f64, range: &std::ops::Range<usize>| {
            (range.start as f64..=range.end as f64).contains(&(value + 0.5))
        };
        within(at.re, &self.region.columns) && within(at.im, &self.region.rows)
    }
}

impl Layer {
    fn is_too_fine(&self, step: f64) -> bool {
        self.step * 2.5 < step && self.width.min(self.height) > 2
    }

    /// The means of squares of `factor` x `factor` pixels.
    #[inline(always)]
    fn reduced(
        image: &Image,
        region: &Region,
        levels: Levels,
        factor: usize,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (width, height) = (region.columns.len() / factor, region.rows.len() / factor);
        let (left, top) = (region.columns.start, region.rows.start);
        let columns = left..left + width * factor;
        let levels = Levels { gain: levels.gain / (factor * factor) as f64, ..levels };
        let mut pixels = Vec::with_capacity(width * height);
        let mut sums = vec![0.0; columns.len() * image.channels()];
        let mut grey = Vec::new();
        for y in 0..height {
            if y % 64 == 63 {
                runtime.check()?;
            }
            image.sum_rows(top + y * factor..top + (y + 1) * factor, &columns, levels, &mut sums);
            grey.clear();
            match image.channels() {
                1 => {}
                2 => extend(&mut grey, &sums, |[value, _]| value),
                3 => extend(&mut grey, &sums, brightness),
                _ => extend(&mut grey, &sums, |[r, g, b, _]| brightness([r, g, b])),
            }
            let row = if grey.is_empty() { &sums } else { &grey };
            match factor {
                1 => pixels.extend_from_slice(row),
                2 => extend(&mut pixels, row, |[a, b]| a + b),
                3 => extend(&mut pixels, row, |[a, b, c]| a + b + c),
                _ => pixels.extend(row.chunks_exact(factor).map(|run| run.iter().sum::<f32>())),
            }
        }
        let middle = (factor - 1) as f64 / 2.0;
        let origin = Point::new(left as f64 + middle, top as f64 + middle);
        Ok(Self { pixels, width, height, origin, step: factor as f64 })
    }

    /// Half the size, through the filter `[1, 3, 3, 1] / 8` with the border repeated.
    #[inline(always)]
    fn halved(&self) -> Self {
        let (width, height) = (self.width.div_ceil(2), self.height.div_ceil(2));
        let mut pixels = vec![0.0; width * height];
        let mut padded = vec![0.0; 2 * width + 2];
        for (y, out) in pixels.chunks_exact_mut(width).enumerate() {
            let [a, b, c, d] = [0, 1, 2, 3].map(|tap| {
                let row = (2 * y + tap).saturating_sub(1).min(self.height - 1);
                &self.pixels[row * self.width..][..self.width]
            });
            let rows = a.iter().zip(b).zip(c).zip(d);
            for (sum, (((a, b), c), d)) in padded[1..].iter_mut().zip(rows) {
                *sum = a + d + 3.0 * (b + c);
            }
            let last = padded[self.width];
            padded[0] = padded[1];
            padded[self.width..].fill(last);
            let pairs = padded.as_chunks().0;
            for (out, ([a, b], [c, d])) in out.iter_mut().zip(pairs.iter().zip(&pairs[1..])) {
                *out = (a + d + 3.0 * (b + c)) / 64.0;
            }
        }
        let origin = self.origin + Point::new(0.5, 0.5) * self.step;
        Self { pixels, width, height, origin, step: 2.0 * self.step }
    }
}

/// Appends one value for each run of `N`. With `N` fixed, the loop becomes vector code.
#[inline(always)]
fn extend<const N: usize>(out: &mut Vec<f32>, values: &[f32], merge: impl Fn([f32; N]) -> f32) {
    let (start, runs) = (out.len(), values.as_chunks().0);
    out.resize(start + runs.len(), 0.0);
    for (out, &run) in out[start..].iter_mut().zip(runs) {
        *out = merge(run);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::{LANES, Sampler};
    use crate::simd::*;
    use ndarray::Array3;

    #[test]
    fn every_layer_of_a_ramp_has_its_values_in_the_right_place() {
        let ramp = Array3::from_shape_fn((90, 101, 3), |(y, x, _)| (x + 2 * y) as u16);
        let (image, corners) =
            (Image::U16(ramp.view()), [Point::new(3.0, 5.0), Point::new(200.0, 200.0)]);
        at_every_level(|| {
            let sample = |finest, step| {
                let pyramid = Pyramid::new(&image, corners, [finest, 8.0], &Runtime::serial());
                let pyramid = pyramid.unwrap().unwrap();
                dispatch!(simd => {
                    let mut sampler = Sampler::new(simd, pyramid.layer(step));
                    let start = sampler.positions([Point::new(40.3, 44.6); LANES].into_iter());
                    let mut value = [start[0]];
                    sampler.line(start, start, &mut value);
                    value[0][5]
                })
            };
            for (finest, step) in [(1.0, 2.0), (1.0, 8.0), (2.0, 4.0), (3.0, 3.0), (5.0, 5.0)] {
                assert!((sample(finest, step) - sample(1.0, 1.0)).abs() < 1e-5);
            }
        });
    }
}
